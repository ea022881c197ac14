/* Empties the rings into the sink in time order, and keeps the trace going. */
#pragma once

#include "record/perf/event_set.h"
#include "record/sink/sink.h"

/* Further rings, whose samples must be translated. Only `take_sample` is required. */
struct drain_feed {
	/* At most one of these: perf's rings, or as many that the BPF program writes by itself. */
	struct event_set *set;
	struct data_ring *rings;
	void *context;
	void (*take_sample)(void *context, const struct perf_event_header *record, unsigned ring);
	/* Comes before the thread's EXIT record. */
	void (*end_thread)(void *context, const struct perfdata_writer_trailer *trailer);
	/* Before and after the last pass. */
	void (*stop)(void *context);
	void (*finish)(void *context);
	/*
	 * If `clear_alarm` is set: `alarm_fd` is readable once a syscall trigger's record is there,
	 * or one of `rings` wants reading.
	 */
	void (*clear_alarm)(void *context);
	int alarm_fd;
	/* The kernel's count of what did not fit in these rings would be a second one. */
	bool counts_own_losses;
};

/* Borrows `set`, `sink`, and what the feed refers to. */
struct drain *drain_create(struct event_set *set, struct drain_feed feed, struct sink *sink);
void drain_destroy(struct drain *drain);

/* Shows `watcher` each span of trace that is saved. */
typedef void drain_trace_watcher(void *context, unsigned ring, const struct aux_span *span);
void drain_watch_trace(struct drain *drain, drain_trace_watcher *watcher, void *context);

/*
 * Sleeps until a ring wants reading, `other_fd` is readable or the time is up. Returns false
 * once every traced task has gone. A frozen trace is first restarted.
 */
bool drain_wait(struct drain *drain, int other_fd, int timeout_ms);
/* Whether the rings may overflow unless the recorder has priority over what it traces. */
bool drain_is_pressed(const struct drain *drain);
/* Reads each ring once. Restarts a trace that a full ring stopped, so not before it has begun. */
bool drain_pass(struct drain *drain, GError **error);
/* Stops the trace in all overwriting AUX rings, until the next snapshot or wait. */
void drain_freeze(struct drain *drain);
/* Saves what the overwriting AUX rings hold, and the records up to then. Also after the finish. */
bool drain_snapshot(struct drain *drain, GError **error);
/* Stops the events, reads what is left, and marks losses that the kernel has yet to announce. */
bool drain_finish(struct drain *drain, GError **error);
/* How many records the rings of the set have lost, without those of the feed. */
uint64_t drain_own_losses(const struct drain *drain);
