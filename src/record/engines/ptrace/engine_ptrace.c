/* The ptrace engine: every thread stops at each syscall, to be looked at. It needs no rights. */
#include "base/clock.h"
#include "record/breakpoints/crash_detach.h"
#include "record/core/engine.h"
#include "record/engines/stop_log.h"
#include "record/ptrace/traced_job.h"
#include "record/sink/sample_events.h"
#include "record/sink/snapshot/snapshots.h"
#include "record/trigger/triggers.h"

struct ptrace_engine {
	struct traced_job base;
	struct engine_request request;
	struct crash_detach *crash_detach;
	struct stop_log log;
	/* NULL unless a function or a line is a trigger. */
	struct trigger_watch *watch;
};

/* A snapshot of a crash ends in the function that faulted. */
static void log_stop(struct ptrace_engine *engine, const struct tracer_stop *stop)
{
	struct user_regs_struct registers;
	if (engine->request.snapshot && stop->kind == TRACER_SIGNAL &&
	    signal_is_crash(stop->signal.si_signo) &&
	    tracee_read_registers(stop->tracee, &registers))
		stop_log_add_frames(&engine->log, stop->tracee, &registers, stop->time - 1, false);
	stop_log_add(&engine->log, stop);
}

static void take_stop(const struct tracer_stop *stop, void *state)
{
	struct ptrace_engine *engine = state;
	if (!engine->watch || !trigger_watch_take_stop(engine->watch, stop))
		log_stop(engine, stop);
}

static void take_last_stop(const struct tracer_stop *stop, void *watch)
{
	trigger_watch_take_stop(watch, stop);
}

static uint64_t catch_up(G_GNUC_UNUSED void *context)
{
	return clock_now();
}

static unsigned detach(struct ptrace_engine *engine)
{
	if (!engine->watch)
		return tracer_detach(engine->base.tracer);
	trigger_watch_disarm(engine->watch);
	return tracer_detach_with(engine->base.tracer, take_last_stop, engine->watch);
}

static void *probe(const struct engine_request *request, GError **error)
{
	g_autofree struct ptrace_engine *engine = g_new0(struct ptrace_engine, 1);
	if (!traced_job_init(&engine->base, take_stop, error))
		return NULL;
	engine->request = *request;
	engine->crash_detach = crash_detach_create(engine->base.tracer);
	return g_steal_pointer(&engine);
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	if (!traced_job_seize(state, target, error))
		return NULL;
	GArray *events = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	sample_events_append(events);
	return events;
}

static void begin(void *state, struct sink *sink)
{
	struct ptrace_engine *engine = state;
	engine->base.messages = sink->messages;
	stop_log_init(&engine->log, &engine->request, sink);
	struct trigger_watch_setup setup = { .sink = sink, .unwinds = true, .catch_up = catch_up };
	engine->watch = triggers_create_watch(engine->request.triggers, setup);
}

static void survey(void *state, const struct target *target, G_GNUC_UNUSED struct sink *sink)
{
	struct ptrace_engine *engine = state;
	stop_log_survey(&engine->log, &engine->request, target);
}

static bool collect(G_GNUC_UNUSED void *state, G_GNUC_UNUSED GError **error)
{
	return true;
}

static bool finish(void *state, G_GNUC_UNUSED GError **error)
{
	traced_job_end(state, detach(state));
	return true;
}

static void destroy(void *state)
{
	struct ptrace_engine *engine = state;
	detach(engine);
	crash_detach_destroy(engine->crash_detach);
	traced_job_deinit(&engine->base);
	stop_log_deinit(&engine->log);
	g_free(engine);
}

const struct engine engine_ptrace = {
	.name = "ptrace",
	.source = "ptrace",
	.service = "tracing syscalls only, with ptrace",
	.traits = { .has_monotonic_clock = true },
	.is_automatic = true,
	.trials[1] = { " -p", .target = TRIAL_STRANGER },
	.probe = probe,
	.attach = attach,
	.begin = begin,
	.survey = survey,
	.launch = traced_job_launch,
	.wait = traced_job_wait,
	.collect = collect,
	.finish = finish,
	.destroy = destroy,
};
