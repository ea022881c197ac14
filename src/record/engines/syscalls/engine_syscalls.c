/* The syscalls engine: every syscall with its stack, and sideband. */
#include "record/engines/thread_survey.h"
#include "record/perf/perf_engine.h"

/* The longest that a record waits in a ring, which is what live printing lags by. */
enum { WAIT_MS = 25 };

/* The BPF program is made for its target, so all the trying is left to `attach`. */
static void *probe(const struct engine_request *request, G_GNUC_UNUSED GError **error)
{
	struct perf_engine *engine = g_new(struct perf_engine, 1);
	*engine = (struct perf_engine){ .request = *request };
	return engine;
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	struct perf_engine *engine = state;
	engine->syscalls = syscall_source_create(&engine->request, target, true, error);
	if (!engine->syscalls)
		return NULL;
	struct perf_event_attr sideband = event_sideband_attr();
	event_use_bpf_clock(&sideband);
	sideband.disabled = target->kind != TARGET_TASKS;
	sideband.context_switch = engine->request.switch_events;
	engine->set = event_set_create(
		EVENT_SIDEBAND_NAME, &sideband, target,
		ring_sizes_for_sideband(engine->request.ring_sizes, target->ring_count), error);
	return engine->set ? perf_engine_list_events(engine) : NULL;
}

static void survey(void *state, const struct target *target, struct sink *sink)
{
	const struct perf_engine *engine = state;
	thread_survey_all(&(struct thread_survey){ &engine->request, sink, .sees_exits = true,
						   .samples_running = true,
						   .uses_bpf_clock = true },
			  target);
}

static bool wait_briefly(void *state, int other_fd, int timeout_ms)
{
	return perf_engine_wait(state, other_fd, MIN(timeout_ms, WAIT_MS));
}

static bool judge(void *state, struct sink *sink, GError **error)
{
	perf_engine_report_loss(state, sink);
	const struct perf_engine *engine = state;
	bool may_be_quiet =
		engine->request.selection || engine->set->target->kind != TARGET_COMMAND;
	/* The entry of the first exec is seen even if the program is then hidden. */
	return may_be_quiet || sink->counts.samples > 1 || perf_engine_fail_unseen(error);
}

const struct engine engine_syscalls = {
	.name = "syscalls",
	.source = "syscall tracepoints",
	.service = "tracing syscalls only",
	.is_automatic = true,
	.records_switches = true,
	.uses_bpf_clock = true,
	.trials = { { .bpf = RECORD_BPF_ONLY }, { ", no BPF", RECORD_BPF_NEVER } },
	.probe = probe,
	.attach = attach,
	.begin = perf_engine_begin,
	.survey = survey,
	.wait = wait_briefly,
	.is_pressed = perf_engine_is_pressed,
	.collect = perf_engine_collect,
	.finish = perf_engine_finish,
	.judge = judge,
	.destroy = perf_engine_destroy,
};
