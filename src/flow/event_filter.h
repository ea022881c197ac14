/*
 * Applies a flow_filter, except for its times and `last`. A call that is shown only because of a
 * later event is held back until then, so events are in time order only within each thread.
 */
#pragma once

#include "flow/event.h"
#include "flow/filter.h"

/* NULL if everything is shown. The filter must outlive the result. */
struct event_filter *event_filter_create(const struct flow_filter *filter, bool times_frames);
void event_filter_destroy(struct event_filter *stage);

/* Filters the batch in place. Batches must come in order. */
void event_filter_apply(struct event_filter *stage, struct flow_batch *batch);
/* At the end: a line, to be freed, if `from` named nothing that ran; else NULL. */
char *event_filter_explain_miss(const struct event_filter *stage);
/* At the end: appends a line for each other pattern that named nothing that ran. */
void event_filter_list_misses(const struct event_filter *stage, GPtrArray *lines);
