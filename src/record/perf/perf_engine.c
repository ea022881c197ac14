#include "record/perf/perf_engine.h"

#include <inttypes.h>

static void report_shrinking(const struct sink *sink, const struct event_set *set, const char *ring,
			     size_t wish, size_t size)
{
	if (!size || size >= wish)
		return;
	bool is_limited = set && set->is_at_lock_limit;
	g_autofree char *advice = event_set_advise_on_size(set, "-m");
	messages_note(sink->messages,
		      "the %s rings are %zu KiB, not %zu KiB, to fit the memory we may %s%s", ring,
		      size >> 10, wish >> 10, is_limited ? "lock; " : "use",
		      is_limited ? advice : "");
}

static bool has_two_rings(const struct perf_engine *engine)
{
	return engine->syscalls && syscall_source_ring_size(engine->syscalls);
}

/* The rings that -m sizes, and that fill first. NULL if they are the BPF program's own. */
static const struct event_set *data_rings(const struct perf_engine *engine)
{
	return has_two_rings(engine) ? syscall_source_rings(engine->syscalls) : engine->set;
}

static size_t data_ring_size(const struct perf_engine *engine)
{
	return has_two_rings(engine) ? syscall_source_ring_size(engine->syscalls)
				     : engine->set->sizes.data;
}

GArray *perf_engine_list_events(const struct perf_engine *engine)
{
	GArray *events = event_set_describe(engine->set);
	if (engine->syscalls)
		syscall_source_list_events(engine->syscalls, events);
	return events;
}

void perf_engine_begin(void *state, struct sink *sink)
{
	struct perf_engine *engine = state;
	const struct ring_sizes *wish = &engine->request.ring_sizes;
	const struct event_set *set = engine->set;
	report_shrinking(sink, data_rings(engine), "data", wish->data, data_ring_size(engine));
	report_shrinking(sink, set, "AUX", MAX(wish->aux, set->wanted_sizes.aux), set->sizes.aux);
	event_set_start(engine->set, sink->messages);
	struct drain_feed feed = { 0 };
	if (engine->syscalls)
		feed = syscall_source_begin(engine->syscalls, sink);
	if (feed.set)
		event_set_start(feed.set, sink->messages);
	event_set_note_old_kernel(engine->set, sink->messages);
	if (engine->set->is_unsettled || (feed.set && feed.set->is_unsettled))
		messages_note(sink->messages, "threads that started while ptflow attached may be "
					      "missing: the target was too busy to be sure");
	engine->drain = drain_create(engine->set, feed, sink);
}

bool perf_engine_wait(void *state, int other_fd, int timeout_ms)
{
	struct perf_engine *engine = state;
	return drain_wait(engine->drain, other_fd, timeout_ms);
}

bool perf_engine_is_pressed(const void *state)
{
	const struct perf_engine *engine = state;
	return drain_is_pressed(engine->drain);
}

bool perf_engine_collect(void *state, GError **error)
{
	struct perf_engine *engine = state;
	return drain_pass(engine->drain, error);
}

bool perf_engine_finish(void *state, GError **error)
{
	struct perf_engine *engine = state;
	return drain_finish(engine->drain, error);
}

void perf_engine_report_loss(const struct perf_engine *engine, const struct sink *sink)
{
	uint64_t lost = sink->counts.lost_records;
	uint64_t own = has_two_rings(engine) ? MIN(lost, drain_own_losses(engine->drain)) : 0;
	if (own) {
		size_t size = engine->set->sizes.data;
		size_t wish = engine->set->sizes.aux ? 2 * size : 2 * size * SIDEBAND_RING_SHARE;
		g_autofree char *option = g_strdup_printf("-m %zuK enlarges it",
							  MAX(wish, data_ring_size(engine)) >> 10);
		g_autofree char *limit = event_set_advise_on_size(engine->set, "-m");
		messages_say(sink->messages,
			     "%" PRIu64 " record%s lost to a full ring of %zu KiB for mappings and "
			     "tasks, so names may be missing; %s",
			     own, own == 1 ? " was" : "s were", size >> 10,
			     engine->set->is_at_lock_limit ? limit : option);
	}
	lost -= own;
	g_autofree char *advice = event_set_advise_on_size(data_rings(engine), "-m");
	if (lost)
		messages_say(sink->messages,
			     "%" PRIu64 " record%s lost to a full ring of %zu KiB; %s", lost,
			     lost == 1 ? " was" : "s were", data_ring_size(engine) >> 10, advice);
}

bool perf_engine_fail_unseen(GError **error)
{
	g_set_error(error, RECORD_ERROR, RECORD_ERROR_EMPTY,
		    EXTENSION_NOTE_EMPTY
		    "the kernel hides a program that changes user or gains "
		    "privileges when it starts, so run such a one as its owner");
	return false;
}

void perf_engine_destroy(void *state)
{
	struct perf_engine *engine = state;
	drain_destroy(engine->drain);
	event_set_destroy(engine->set);
	syscall_source_destroy(engine->syscalls);
	g_free(engine);
}
