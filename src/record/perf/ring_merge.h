/* Reads several data rings as one, in time order, without holding records back or copying them. */
#pragma once

#include "record/perf/data_ring.h"

/* `record` is whole, even if it wrapped, and lasts until the callback returns. */
typedef void ring_merge_callback(const struct perf_event_header *record, uint64_t time,
				 unsigned ring, void *context);

/* Borrows the rings, whose events must come from event_open. */
struct ring_merge *ring_merge_create(struct data_ring *const *rings, unsigned count);
void ring_merge_destroy(struct ring_merge *merge);
/*
 * Delivers at least the records that are there now, and none before one that caused it. False if
 * a ring holds something that is no record.
 */
bool ring_merge_drain(struct ring_merge *merge, ring_merge_callback *callback, void *context);
