/* The ptrace engine: threads stop at their syscalls, to be looked at. It needs no rights. */
#include "base/clock.h"
#include "base/proc_task.h"
#include "record/engines/stop_log.h"
#include "record/engines/stopping_engine.h"
#include "record/ptrace/filtered_calls.h"
#include "record/sink/sample_events.h"
#include "record/sink/snapshot/snapshots.h"
#include "record/trigger/triggers.h"

struct ptrace_engine {
	struct stopping_engine base;
	struct stop_log log;
	/* NULL unless a function or a line is a trigger. */
	struct trigger_watch *watch;
};

/* A crash ends in the function that faulted. Only a snapshot may be of one that is handled. */
static void log_stop(struct ptrace_engine *engine, const struct tracer_stop *stop)
{
	struct user_regs_struct registers;
	if (stop->kind == TRACER_SIGNAL && signal_is_crash(stop->signal.si_signo) &&
	    (engine->base.request.snapshot ||
	     (!engine->log.omits_paths && stop->tracee->origin != TRACEE_HELD &&
	      !proc_status_has_signal(stop->tracee->tid, "SigCgt", stop->signal.si_signo))) &&
	    tracee_read_registers(stop->tracee, &registers))
		stop_log_add_frames(&engine->log, stop->tracee, &registers, stop->time - 1, false);
	stop_log_add(&engine->log, stop);
}

static void take_stop(const struct tracer_stop *stop, void *state)
{
	struct ptrace_engine *engine = state;
	if (!engine->watch || !trigger_watch_take_stop(engine->watch, stop))
		log_stop(engine, stop);
	struct tracee *tracee = stop->tracee;
	if (engine->base.request.filter.is_used && !tracee->is_in_syscall &&
	    !sideband_log_needs_next(engine->log.sideband, tracee->tid))
		tracee->motion = TRACEE_RUN_UNWATCHED;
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
		return tracer_detach(engine->base.job.tracer);
	trigger_watch_disarm(engine->watch);
	return tracer_detach_with(engine->base.job.tracer, take_last_stop, engine->watch);
}

static void *probe(const struct engine_request *request, GError **error)
{
	return stopping_engine_create(sizeof(struct ptrace_engine), request, take_stop, error);
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	struct ptrace_engine *engine = state;
	if (engine->base.request.filter.is_used)
		tracer_expect_filter(engine->base.job.tracer);
	if (!traced_job_seize(state, target, error))
		return NULL;
	GArray *events = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	sample_events_append(events);
	return events;
}

static void begin(void *state, struct sink *sink)
{
	struct ptrace_engine *engine = state;
	engine->base.job.messages = sink->messages;
	stop_log_init(&engine->log, &engine->base.request, sink);
	const struct filter_choice *filter = &engine->base.request.filter;
	engine->log.has_filter = filter->is_used;
	if (filter->caveat)
		messages_note(sink->messages, "%s", filter->caveat);
	struct trigger_watch_setup setup = { .sink = sink, .unwinds = true, .catch_up = catch_up };
	engine->watch = triggers_create_watch(engine->base.request.triggers, setup);
}

static void survey(void *state, const struct target *target, G_GNUC_UNUSED struct sink *sink)
{
	struct ptrace_engine *engine = state;
	stop_log_survey(&engine->log, &engine->base.request, target);
}

static GArray *build_filter(const struct ptrace_engine *engine)
{
	g_autofree struct seccomp_rules *rules = g_new0(struct seccomp_rules, 1);
	for (enum syscall_abi abi = SYSCALL_ABI_X86_64; abi <= SYSCALL_ABI_I386; abi++) {
		for (int64_t nr = 0; nr <= SYSCALL_NR_LIMIT; nr++) {
			struct seccomp_rule *rule = &rules->of[abi][nr];
			rule->stops =
				syscall_selection_has(engine->base.request.selection, abi, nr);
			struct seccomp_rule need = { 0 };
			need.stops = nr < SYSCALL_NR_LIMIT &&
				     sideband_log_needs(engine->log.sideband, abi, nr,
							&need.argument, &need.bits);
			seccomp_rules_add(rules, abi, nr, need);
		}
	}
	filtered_calls_add_rules(rules);
	return seccomp_filter_build(rules);
}

static bool launch(void *state, struct command *command, GError **error)
{
	const struct ptrace_engine *engine = state;
	if (engine->base.request.filter.is_used)
		command->filter = build_filter(engine);
	return traced_job_launch(state, command, error);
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
	stopping_engine_deinit(&engine->base);
	stop_log_deinit(&engine->log);
	g_free(engine);
}

static void count_if_restarting(struct tracee *tracee, void *count)
{
	*(unsigned *)count += tracee->interrupted_at && !tracee->stop_signal;
}

/* A blocked thread shows its place only when it enters its syscall again. */
static unsigned count_awaited(const void *state)
{
	const struct traced_job *job = state;
	unsigned count = 2 * traced_job_count_awaited(job);
	tracer_visit(job->tracer, count_if_restarting, &count);
	return count;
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
	.launch = launch,
	.wait = traced_job_wait,
	.count_awaited = count_awaited,
	.collect = collect,
	.finish = finish,
	.destroy = destroy,
};
