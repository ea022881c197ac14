/* The syscalls engine: the raw_syscalls tracepoints, with sideband. */
#include "record/perf_engine.h"

static void *probe(const struct engine_request *request, GError **error)
{
	struct syscall_events *syscalls = syscall_events_probe(error);
	if (!syscalls)
		return NULL;
	struct perf_engine *engine = g_new(struct perf_engine, 1);
	*engine = (struct perf_engine){ .request = *request, .syscalls = syscalls };
	return engine;
}

static GArray *attach(void *state, const struct target *target, GError **error)
{
	struct perf_engine *engine = state;
	struct perf_event_attr sideband = event_sideband_attr();
	struct ring_sizes sizes =
		ring_sizes_choose(engine->request.ring_sizes, target->ring_count, false);
	engine->set = event_set_create(EVENT_SIDEBAND_NAME, &sideband, target, sizes, error);
	if (!engine->set || !syscall_events_open(engine->syscalls, engine->set, error))
		return NULL;
	return event_set_describe(engine->set);
}

static void begin(void *state, struct intake *intake)
{
	perf_engine_begin(state, intake);
}

static bool judge(void *state, struct intake *intake, GError **error)
{
	perf_engine_report_loss(state, intake);
	return intake_counts(intake)->samples || perf_engine_fail_unseen(error);
}

static void destroy(void *state)
{
	perf_engine_deinit(state);
	g_free(state);
}

const struct engine engine_syscalls = {
	.id = RECORD_ENGINE_SYSCALLS,
	.name = "syscalls",
	.source = "syscall tracepoints",
	.service = "tracing syscalls only",
	.probe = probe,
	.attach = attach,
	.begin = begin,
	.wait = perf_engine_wait,
	.collect = perf_engine_collect,
	.finish = perf_engine_finish,
	.judge = judge,
	.destroy = destroy,
};
