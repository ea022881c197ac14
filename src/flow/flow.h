/* Call stacks from the timeline: every frame that opens and closes, with what happens inside. */
#pragma once

#include "flow/event.h"
#include "flow/filter.h"
#include "flow/gap_totals.h"
#include "timeline/timeline.h"

struct flow_options {
	/* Also yield syscall exits, and the branches that change no stack. */
	bool wants_raw;
	/* A tail call replaces its caller, instead of nesting in it. Filters see it nested. */
	bool replaces_tail_callers;
	struct flow_filter filter;
	/* If not 0, also yield FLOW_OFF_CPU for stretches of at least so many nanoseconds. */
	uint64_t least_off_cpu;
	/* Give calls their `site`. */
	bool wants_lines;
	/* Give syscalls their `files`. Not with `wants_raw`. */
	bool wants_files;
	/* Also yield frames of FRAME_INLINE. The timeline must have `reports_inlining`. */
	bool wants_inlined;
	/*
	 * If not 0 and `last` is the only filter, a large trace is decoded only from about this
	 * many bytes before its end, or from as much further back as it takes to find enough
	 * events.
	 */
	uint64_t ending_size;
};

struct flow;

/* `timeline` must outlive the flow and every batch, and what the filter points to the flow. */
struct flow *flow_create(struct timeline *timeline, const struct flow_options *options);
void flow_destroy(struct flow *flow);

/* After the end: the limit on call stacks that ended it early, with frames left open; or NULL. */
const char *flow_excess(const struct flow *flow);

typedef struct flow Flow;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_destroy)

/* Replaces the contents of `batch`, perhaps with nothing. False at the end, by which every frame
 * has been closed. */
bool flow_next(struct flow *flow, struct flow_batch *batch);

/* Of the first event, shown or not. It is known once any batch has had an event. */
uint64_t flow_start_time(const struct flow *flow);

/* True if there have been events and the filter has dropped them all. */
bool flow_was_filtered_away(const struct flow *flow);

/* Adds printable lines (char *, to be freed) on missing or broken debug data. */
void flow_list_source_problems(const struct flow *flow, GPtrArray *lines);
/* The same, on flags that would have named the frames of a language's runtime. */
void flow_list_hints(const struct flow *flow, GPtrArray *lines);
const struct gap_totals *flow_gap_totals(const struct flow *flow);
/* After the end: a message, to be freed, if `from` matched no function that ran; else NULL. */
char *flow_explain_miss(const struct flow *flow);
/* After the end: appends a line for each other pattern that matched nothing. */
void flow_list_misses(const struct flow *flow, GPtrArray *lines);
