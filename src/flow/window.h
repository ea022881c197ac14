/* Keeps one stretch of the events. Frames that reach beyond it open or close at its edge, as
 * inferred. */
#pragma once

#include "flow/event.h"

/* From `start` to `end` on the recording's clock. Gaps outside are kept too. */
struct window *window_create(uint64_t start, uint64_t end);
void window_destroy(struct window *window);

/* Takes each batch in turn. */
void window_apply(struct window *window, struct flow_batch *batch);
/* Heeds the frames of events that precede the window, whatever their times. */
void window_skip(struct window *window, const struct flow_event *events, size_t count);
