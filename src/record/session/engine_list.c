#include "record/session/engine_list.h"

#define AUTO_NAME "auto"

/* Best first. */
static const struct engine *const engines[] = { &engine_pt, &engine_syscalls, &engine_ptrace,
						&engine_step, NULL };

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

bool engine_choose(const struct engine *wanted, const struct engine_request *request,
		   const struct target *target, struct engine_choice *ret, GError **error)
{
	if (wanted && !wanted->takes_pt_options && (request->address_filter || request->timing))
		return record_reject(error,
				     request->address_filter
					     ? "--filter is for the pt engine; use --from FUNCTION"
					     : "--timing is for the pt engine; leave it out");
	g_autoptr(GString) causes = g_string_new(NULL);
	g_autoptr(GError) failure = NULL;
	for (const struct engine *const *engine = engines; *engine; engine++) {
		if (wanted ? *engine != wanted : !(*engine)->is_automatic)
			continue;
		g_clear_error(&failure);
		if (try_engine(*engine, request, target, ret, &failure)) {
			if (causes->len)
				ret->fallback = g_strdup_printf(
					"%s; %s (--engine=step shows every call, slowly)",
					causes->str, (*engine)->service);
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
