/* Keeps the last events of a flow. Inferred frames do not count. */
#pragma once

#include "flow/event.h"

struct last_events *last_events_create(uint64_t count);
void last_events_destroy(struct last_events *last);

/* Takes all that the batch has, and leaves it empty. */
void last_events_add(struct last_events *last, struct flow_batch *batch);
/* Whether it has seen over twice as many events as it keeps, so none kept is near the start. */
bool last_events_has_margin(const struct last_events *last);
/* After the last last_events_add(): replaces the batch with the next one. False at the end. */
bool last_events_next(struct last_events *last, struct flow_batch *batch);
