/* Keeps the last events of a flow. Inferred frames do not count. */
#pragma once

#include "flow/event.h"

struct tail *tail_create(uint64_t count);
void tail_destroy(struct tail *tail);

/* Takes all that the batch has, and leaves it empty. */
void tail_add(struct tail *tail, struct flow_batch *batch);
/* It was given so many more events than it keeps that these lie well clear of the first. */
bool tail_has_margin(const struct tail *tail);
/* After the last of those: replaces the batch with the next part. False at the end. */
bool tail_next(struct tail *tail, struct flow_batch *batch);
