/* Keeps the events in a time range. Frames that cross an edge open or close there as inferred. */
#pragma once

#include "flow/event.h"

/* From `start` to `end` on the recording's clock. Gaps outside are kept too. */
struct time_window *time_window_create(uint64_t start, uint64_t end);
void time_window_destroy(struct time_window *window);

/* Filters the batch in place. Batches must come in order. */
void time_window_apply(struct time_window *window, struct flow_batch *batch);
/* Drops these events whatever their times, but tracks the frames that they leave open. */
void time_window_skip(struct time_window *window, const struct flow_event *events, size_t count);
