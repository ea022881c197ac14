#include "record/session/doctor.h"

#include "record/session/engine_list.h"

#include <string.h>

GArray *doctor_list_trials(void)
{
	GArray *trials = g_array_new(false, false, sizeof(struct doctor_trial));
	for (const struct engine *const *engine = engine_list(); *engine; engine++) {
		for (size_t i = 0; i < G_N_ELEMENTS((*engine)->trials); i++) {
			const struct doctor_trial trial = { *engine, (*engine)->trials[i] };
			if (i == 0 || trial.how.suffix)
				g_array_append_val(trials, trial);
		}
	}
	return trials;
}

void doctor_explain(const struct doctor_trial *trial, const GError *error, char **cause_ret,
		    char **remedy_ret)
{
	bool is_obstacle = obstacle_is(error);
	*cause_ret = is_obstacle ? obstacle_cause(error) : g_strdup(error->message);
	*remedy_ret = is_obstacle ? g_strdup(obstacle_remedy(error)) : NULL;
	const struct engine *engine = trial->engine;
	if (!is_obstacle || !engine)
		return;

	/* Beside the engine's name, "no SOURCE (CAUSE)" would only repeat it. */
	g_autofree char *opening = g_strdup_printf("no %s (", engine->source);
	if (!g_str_has_prefix(*cause_ret, opening) || !g_str_has_suffix(*cause_ret, ")"))
		return;
	g_autofree char *whole = *cause_ret;
	*cause_ret = g_strndup(whole + strlen(opening), strlen(whole) - strlen(opening) - 1);
}
