/* Turns holes in a stream, and its pauses for snapshots, into gaps of the threads that ran. */
#pragma once

#include "timeline/merge_state.h"

/* If tracing was off for a snapshot just before the next branch: until when. Otherwise 0. */
uint64_t merge_pause_end(const struct merge *merge, const struct trace_stream *stream);

/*
 * Yields a gap for the thread that ran when a hole began, then for each that ran inside it. False
 * if the step yields no item.
 */
bool merge_step_hole(struct merge *merge, struct trace_stream *stream, struct timeline_item *item);

/* For a thread whose trace starts with the stream's next branch. */
bool merge_ran_on_in_pause(const struct trace_stream *stream);
