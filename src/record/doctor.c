#include "record/doctor.h"

#include "record/engine.h"
#include "record/obstacle.h"

#include <string.h>

static void add_trial(GArray *trials, const struct engine *engine, const char *suffix,
		      struct doctor_trial trial)
{
	trial.engine = engine->id;
	g_snprintf(trial.label, sizeof(trial.label), "%s%s", engine->name, suffix);
	g_array_append_val(trials, trial);
}

GArray *doctor_list_trials(void)
{
	GArray *trials = g_array_new(false, false, sizeof(struct doctor_trial));
	for (const struct engine *const *engine = engine_list(); *engine; engine++) {
		enum record_engine id = (*engine)->id;
		struct doctor_trial plain = {
			.bpf = id == RECORD_ENGINE_SYSCALLS ? RECORD_BPF_ONLY
							    : RECORD_BPF_PREFERRED,
			.target = id == RECORD_ENGINE_STEP ? DOCTOR_CHILD : DOCTOR_COMMAND,
		};
		add_trial(trials, *engine, "", plain);
		if (id == RECORD_ENGINE_SYSCALLS)
			add_trial(trials, *engine, ", no BPF",
				  (struct doctor_trial){ .bpf = RECORD_BPF_NEVER });
		if (id == RECORD_ENGINE_PTRACE)
			add_trial(trials, *engine, " -p",
				  (struct doctor_trial){ .target = DOCTOR_STRANGER });
	}
	return trials;
}

static const struct engine *find_engine(enum record_engine id)
{
	const struct engine *const *engine = engine_list();
	while (*engine && (*engine)->id != id)
		engine++;
	return *engine;
}

bool doctor_engine_records_calls(enum record_engine engine)
{
	const struct engine *found = find_engine(engine);
	return found && found->records_trace;
}

void doctor_explain(const struct doctor_trial *trial, const GError *error, char **cause_ret,
		    char **remedy_ret)
{
	bool is_obstacle = obstacle_is(error);
	*cause_ret = is_obstacle ? obstacle_cause(error) : g_strdup(error->message);
	*remedy_ret = is_obstacle ? g_strdup(obstacle_remedy(error)) : NULL;
	const struct engine *engine = find_engine(trial->engine);
	if (!is_obstacle || !engine)
		return;

	/* Beside the engine's name, "no SOURCE (CAUSE)" would only repeat it. */
	g_autofree char *opening = g_strdup_printf("no %s (", engine->source);
	if (!g_str_has_prefix(*cause_ret, opening) || !g_str_has_suffix(*cause_ret, ")"))
		return;
	g_autofree char *whole = *cause_ret;
	*cause_ret = g_strndup(whole + strlen(opening), strlen(whole) - strlen(opening) - 1);
}
