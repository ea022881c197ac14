/* A recording as one ordered stream of branches, syscalls, forks, execs and exits. */
#pragma once

#include "base/task_pool.h"
#include "decoder/decoder.h"
#include "timeline/item.h"

struct timeline_options {
	enum decoder_method decoder;
	struct binary_options binaries;
	/* Branches include BRANCH_CROSSING, whose parts are `struct inline_scope`s. */
	bool reports_inlining;
	/* Where it can be, a BRANCH_BRIEF_CALLS stands for many calls; see brief_calls.h. */
	bool lists_brief_calls;
	/* Without a trace, most TIMELINE_SYSCALL_EXITs may be left out. */
	bool omits_exits;
	/* If not NULL, is told now and then what fraction of the recording's time has passed. */
	void (*progress)(double fraction, void *context);
	void *progress_context;
};

/* What is known before the first item. */
struct timeline_facts {
	bool has_branches, has_syscalls, has_stacks, has_cgroups;
	bool is_timed, has_several_threads;
	/* It is followed as it grows, and so can be read only once. */
	bool is_live;
	/* Nanoseconds by which a branch's time may lag; 0 if by any amount. */
	uint64_t tick;
	bool has_cycles;
	/* How the trace was configured. `mtc_period` counts only with a `tick`. */
	bool is_filtered, compresses_returns;
	uint8_t mtc_period;
	/* Frames are measured in instructions rather than time. */
	bool counts_instructions;
	/* The option of that name is in effect. */
	bool lists_brief_calls;
	/* Printable lines (char *) on what the recording lacks. */
	GPtrArray *notes;
};

struct timeline;

/*
 * Fails for a recording that holds neither branches nor syscalls. One that is followed as it
 * grows is taken to hold syscalls, with stacks or with the trace of virtual CPUs; its pool must
 * have one thread. The arguments must outlive the result, and the calling thread must own `pool`.
 */
struct timeline *timeline_create(struct perfdata_file *file, const struct timeline_options *options,
				 struct task_pool *pool, GError **error);
/* The same items from the start, with the same functions. `first` is not live, and outlives it. */
struct timeline *timeline_create_again(const struct timeline *first);
/*
 * Likewise, but only the items of the last stretch of time, which at the average rate holds `size`
 * bytes of trace. NULL if the trace is not many times that large, or has no times to go by.
 */
struct timeline *timeline_create_ending(const struct timeline *first, uint64_t size);
void timeline_destroy(struct timeline *timeline);

typedef struct timeline Timeline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_destroy)

/* It leaves out the start of the recording, so that any thread may appear in mid-run. */
bool timeline_is_ending(const struct timeline *timeline);
const struct timeline_facts *timeline_facts(const struct timeline *timeline);

/* False at the end. Times never decrease. The call after TIMELINE_IDLE may wait a moment. */
bool timeline_next(struct timeline *timeline, struct timeline_item *ret);
