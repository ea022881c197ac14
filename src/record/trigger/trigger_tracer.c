#include "record/trigger/trigger_tracer.h"

#include "record/breakpoints/crash_detach.h"
#include "record/ptrace/traced_job.h"

/* One stop often brings the next, but the engine's rings fill meanwhile. */
enum { SERVE_MS = 1 };

struct trigger_tracer {
	struct traced_job base;
	struct crash_detach *crash_detach;
	struct trigger_watch *watch;
};

static void take_stop(const struct tracer_stop *stop, void *context)
{
	const struct trigger_tracer *tracer = context;
	struct tracee *tracee = stop->tracee;
	trigger_watch_take_stop(tracer->watch, stop);
	if (tracee->motion == TRACEE_RUN && !tracee->is_in_syscall)
		tracee->motion = TRACEE_RUN_UNWATCHED;
}

struct trigger_tracer *trigger_tracer_create(const struct target *target,
					     struct trigger_watch *watch, struct sink *sink,
					     GError **error)
{
	struct trigger_tracer *tracer = g_new0(struct trigger_tracer, 1);
	if (!traced_job_init(&tracer->base, take_stop, error)) {
		g_free(tracer);
		return NULL;
	}
	tracer->base.messages = sink->messages;
	tracer->crash_detach = crash_detach_create(tracer->base.tracer);
	tracer->watch = watch;
	if (traced_job_seize(&tracer->base, target, error))
		return tracer;
	trigger_tracer_destroy(tracer);
	return NULL;
}

void trigger_tracer_destroy(struct trigger_tracer *tracer)
{
	if (!tracer)
		return;
	trigger_watch_disarm(tracer->watch);
	traced_job_end(&tracer->base, tracer_detach_with(tracer->base.tracer, take_stop, tracer));
	crash_detach_destroy(tracer->crash_detach);
	traced_job_deinit(&tracer->base);
	g_free(tracer);
}

bool trigger_tracer_start(struct trigger_tracer *tracer, struct command *command, GError **error)
{
	return traced_job_launch(&tracer->base, command, error);
}

void trigger_tracer_serve(struct trigger_tracer *tracer)
{
	traced_job_wait(&tracer->base, -1, SERVE_MS);
}

unsigned trigger_tracer_count_awaited(const struct trigger_tracer *tracer)
{
	return traced_job_count_awaited(&tracer->base);
}
