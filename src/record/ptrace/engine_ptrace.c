/* The ptrace engine: every thread stops at each syscall, to be looked at. It needs no rights. */
#include "record/intake/sample_events.h"
#include "record/ptrace/open_frames.h"
#include "record/ptrace/stop_log.h"
#include "record/ptrace/tracer_engine.h"
#include "record/ptrace/waiter.h"
#include "record/snapshot/snapshots.h"
#include "record/trigger/triggers.h"

struct ptrace_engine {
	struct tracer_engine base;
	struct stop_log log;
	/* NULL unless a function or a line is a trigger. */
	struct sentry *sentry;
};

/* A snapshot of a crash ends in the function that faulted. */
static void log_stop(const struct ptrace_engine *engine, const struct tracer_stop *stop)
{
	struct user_regs_struct registers;
	if (engine->base.request.snapshot && stop->kind == TRACER_SIGNAL &&
	    signal_is_crash(stop->signal.si_signo) &&
	    tracee_read_registers(stop->tracee, &registers))
		open_frames_add(engine->base.intake, stop->tracee, &registers, stop->time - 1,
				false);
	stop_log_add(&engine->log, stop);
}

static void take_stop(const struct tracer_stop *stop, void *state)
{
	const struct ptrace_engine *engine = state;
	if (!engine->sentry || !sentry_take_stop(engine->sentry, stop))
		log_stop(engine, stop);
}

static void take_last_stop(const struct tracer_stop *stop, void *sentry)
{
	sentry_take_stop(sentry, stop);
}

static uint64_t catch_up(G_GNUC_UNUSED void *context)
{
	return waiter_now();
}

static unsigned detach(struct ptrace_engine *engine)
{
	if (!engine->sentry)
		return tracer_detach(engine->base.tracer);
	sentry_retire(engine->sentry);
	return tracer_detach_with(engine->base.tracer, take_last_stop, engine->sentry);
}

static void *probe(const struct engine_request *request, GError **error)
{
	g_autofree struct ptrace_engine *engine = g_new0(struct ptrace_engine, 1);
	return tracer_engine_init(&engine->base, request, take_stop, error)
		       ? g_steal_pointer(&engine)
		       : NULL;
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	if (!tracer_engine_seize(state, target, error))
		return NULL;
	GArray *events = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	sample_events_append(events);
	return events;
}

static void begin(void *state, struct intake *intake)
{
	struct ptrace_engine *engine = state;
	engine->base.intake = intake;
	stop_log_init(&engine->log, &engine->base.request, intake);
	struct sentry_setup setup = { .intake = intake, .unwinds = true, .catch_up = catch_up };
	engine->sentry = triggers_post_sentry(engine->base.request.triggers, setup);
}

static bool collect(G_GNUC_UNUSED void *state, G_GNUC_UNUSED GError **error)
{
	return true;
}

static bool finish(void *state, G_GNUC_UNUSED GError **error)
{
	tracer_engine_end(state, detach(state));
	return true;
}

/* Nothing is ever lost, so a recording without syscalls is a true one. */
static bool judge(G_GNUC_UNUSED void *state, G_GNUC_UNUSED struct intake *intake,
		  G_GNUC_UNUSED GError **error)
{
	return true;
}

static void destroy(void *state)
{
	struct ptrace_engine *engine = state;
	detach(engine);
	tracer_engine_deinit(&engine->base);
	stop_log_deinit(&engine->log);
	g_free(engine);
}

const struct engine engine_ptrace = {
	.id = RECORD_ENGINE_PTRACE,
	.name = "ptrace",
	.source = "ptrace",
	.service = "tracing syscalls only, with ptrace",
	.traits = { .has_monotonic_clock = true },
	.probe = probe,
	.attach = attach,
	.begin = begin,
	.start = tracer_engine_start,
	.wait = tracer_engine_wait,
	.collect = collect,
	.finish = finish,
	.judge = judge,
	.destroy = destroy,
};
