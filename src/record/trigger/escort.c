#include "record/trigger/escort.h"

#include "record/ptrace/tracer_engine.h"

/* One stop often brings the next, but the engine's rings fill meanwhile. */
enum { SERVE_MS = 1 };

struct escort {
	struct tracer_engine base;
	struct sentry *sentry;
};

static void take_stop(const struct tracer_stop *stop, void *context)
{
	const struct escort *escort = context;
	struct tracee *tracee = stop->tracee;
	sentry_take_stop(escort->sentry, stop);
	if (tracee->motion == TRACEE_RUN && !tracee->is_in_syscall)
		tracee->motion = TRACEE_RUN_UNWATCHED;
}

struct escort *escort_create(const struct target *target, struct sentry *sentry,
			     struct intake *intake, GError **error)
{
	struct escort *escort = g_new0(struct escort, 1);
	if (!tracer_engine_init(&escort->base, &(struct engine_request){ 0 }, take_stop, error)) {
		g_free(escort);
		return NULL;
	}
	escort->base.intake = intake;
	escort->sentry = sentry;
	if (tracer_engine_seize(&escort->base, target, error))
		return escort;
	escort_destroy(escort);
	return NULL;
}

void escort_destroy(struct escort *escort)
{
	if (!escort)
		return;
	sentry_retire(escort->sentry);
	tracer_engine_end(&escort->base,
			  tracer_detach_with(escort->base.tracer, take_stop, escort));
	tracer_engine_deinit(&escort->base);
	g_free(escort);
}

bool escort_start(struct escort *escort, struct command *command, GError **error)
{
	return tracer_engine_start(&escort->base, command, error);
}

void escort_serve(struct escort *escort)
{
	tracer_engine_wait(&escort->base, -1, SERVE_MS);
}
