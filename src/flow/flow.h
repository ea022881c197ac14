/* Call stacks from the timeline: every frame that opens and closes, with what happens inside. */
#pragma once

#include "flow/filter.h"
#include "flow/gap_totals.h"
#include "timeline/timeline.h"

struct flow_options {
	/* Also yield syscall exits, and the branches that change no stack. */
	bool wants_raw;
	struct flow_filter filter;
};

struct flow;

/* `timeline` must outlive the flow and every batch, and what the filter points to the flow. */
struct flow *flow_create(struct timeline *timeline, const struct flow_options *options);
void flow_destroy(struct flow *flow);

typedef struct flow Flow;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_destroy)

/* Replaces the contents of `batch`, perhaps with nothing. False at the end, by which every frame
 * has been closed. */
bool flow_next(struct flow *flow, struct flow_batch *batch);

const struct gap_totals *flow_gap_totals(const struct flow *flow);
