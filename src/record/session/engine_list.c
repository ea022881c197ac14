#include "record/session/engine_list.h"

#define AUTO_NAME "auto"

/* Best first. */
static const struct engine *const engines[] = { &engine_pt,	   &engine_syscalls, &engine_ptrace,
						&engine_translate, &engine_step,     NULL };

bool engine_find(const char *name, const struct engine **ret, GError **error)
{
	*ret = NULL;
	if (g_str_equal(name, AUTO_NAME))
		return true;
	g_autoptr(GString) known = g_string_new(AUTO_NAME);
	for (const struct engine *const *engine = engines; *engine; engine++) {
		if (g_str_equal(name, (*engine)->name)) {
			*ret = *engine;
			return true;
		}
		g_string_append_printf(known, ", %s", (*engine)->name);
	}
	return record_reject(error, "unknown engine '%s'; use one of %s", name, known->str);
}

const struct engine *const *engine_list(void)
{
	return engines;
}

void engine_choice_deinit(struct engine_choice *choice)
{
	g_clear_pointer(&choice->events, g_array_unref);
	if (choice->state)
		choice->engine->destroy(choice->state);
	g_free(choice->fallback);
	*choice = (struct engine_choice){ 0 };
}

static bool try_engine(const struct engine *engine, const struct engine_request *request,
		       const struct target *target, struct engine_choice *ret, GError **error)
{
	*ret = (struct engine_choice){ .engine = engine, .state = engine->probe(request, error) };
	if (ret->state)
		ret->events = engine->attach(ret->state, target, error);
	if (ret->events)
		return true;
	engine_choice_deinit(ret);
	return false;
}

static bool is_allowed(const struct engine *engine, const struct record_options *options)
{
	if (options->engine)
		return engine == options->engine;
	if (options->args)
		return engine->records_values;
	return options->wants_calls ? engine->traits.sees_every_call : engine->is_automatic;
}

bool engine_may_need_tracing_process(const struct record_options *options)
{
	for (const struct engine *const *engine = engines; *engine; engine++)
		if ((*engine)->needs_tracing_process && is_allowed(*engine, options))
			return true;
	return false;
}

static bool check_options(const struct record_options *options, GError **error)
{
	const struct engine *wanted = options->engine;
	if (wanted && options->args && !wanted->records_values)
		return record_reject(error,
				     "--args needs the translate engine; leave out --engine");
	if (options->args && (options->address_filter || options->pt_event))
		return record_reject(error, "--args needs the translate engine, which takes "
					    "neither --filter nor -e intel_pt");
	if (wanted && options->wants_calls && !wanted->traits.sees_every_call)
		return record_reject(
			error, "the %s engine sees only syscalls; leave out --engine or --calls",
			wanted->name);
	if (wanted && options->address_filter && !wanted->takes_pt_options)
		return record_reject(error, "--filter is for the pt engine; use --from FUNCTION");
	if (wanted && options->timing && !wanted->takes_timing)
		return record_reject(error,
				     "--timing is for the pt and translate engines; leave it out");
	return true;
}

/* The line that says why `engine` was taken, or NULL if that goes without saying. */
static char *explain_choice(const struct engine *engine, const struct record_options *options,
			    const GString *causes)
{
	if (causes->len)
		return g_strdup_printf("%s; %s%s", causes->str, engine->service,
				       options->wants_calls ? "" : " (--calls shows every call)");
	if (!options->wants_calls || options->engine || options->args)
		return NULL;
	return strstr(engine->service, engine->source)
		       ? g_strdup(engine->service)
		       : g_strdup_printf("%s with %s", engine->service, engine->source);
}

bool engine_choose(const struct record_options *options, const struct engine_request *request,
		   const struct target *target, struct engine_choice *ret, GError **error)
{
	if (!check_options(options, error))
		return false;
	g_autoptr(GString) causes = g_string_new(NULL);
	g_autoptr(GError) failure = NULL;
	for (const struct engine *const *engine = engines; *engine; engine++) {
		if (!is_allowed(*engine, options))
			continue;
		g_clear_error(&failure);
		if (try_engine(*engine, request, target, ret, &failure)) {
			ret->fallback = explain_choice(*engine, options, causes);
			return true;
		}
		if (!obstacle_is(failure)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
		g_autofree char *cause = obstacle_cause(failure);
		if (request->address_filter)
			return obstacle_set(error, "use --from FUNCTION, which needs no Intel PT",
					    "--filter needs Intel PT (%s)", cause);
		g_string_append_printf(causes, "%sno %s (%s)", causes->len ? " and " : "",
				       (*engine)->source, cause);
	}
	/* The last engine asks the least of a machine, so its remedy is the nearest. */
	return obstacle_set(error, failure ? obstacle_remedy(failure) : NULL, "%s", causes->str);
}
