/* Finds the time slice of a stream's next stretch, and drops the trace that has no known one. */
#pragma once

#include "timeline/merge_state.h"
#include "timeline/placement.h"

enum placement merge_place(const struct merge *merge, struct trace_stream *stream);

/* Whether the decoder, which had to choose a process before the thread was known, chose wrongly. */
bool merge_has_foreign_code(const struct merge *merge, const struct trace_stream *stream);

/*
 * Yields a gap for each thread that ran before the next timing packet, and drops their trace. False
 * if the step yields no item.
 */
bool merge_step_unplaced(struct merge *merge, struct trace_stream *stream,
			 struct timeline_item *item);
