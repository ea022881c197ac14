/*
 * Merges the trace streams and the sideband into one order, and gives each branch its thread.
 *
 * A trace time is that of the last timing packet, so it lags behind the sideband's. Each
 * stretch of trace is therefore moved up to the moment before which it cannot have run: its
 * thread's switch-in, or the exit of the syscall that the thread last stopped for. Where
 * several threads ran before the next timing packet, timeline/placement.h decides.
 */
#pragma once

#include "timeline/item.h"
#include "timeline/trace_streams.h"

struct merge;

/* All arguments must outlive the result. */
struct merge *merge_create(struct sideband *sideband, struct trace_streams *streams,
			   const struct trace_setup *setup, bool has_syscalls);
void merge_destroy(struct merge *merge);

/* To be called after trace_streams_extend(). */
void merge_extend(struct merge *merge);

/* False if the sideband and every stream have no more, or live, if the next item is not certain. */
bool merge_next(struct merge *merge, struct timeline_item *ret);
