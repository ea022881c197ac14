/* Finds how much of a snapshot of a ring repeats the trace of earlier snapshots. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A `tail` is the end of the trace so far, from its last whole PSB+. The time stamp in that makes
 * it unique; in a trace without any, a loop that repeats exactly can be joined at the wrong turn.
 */
void snapshot_overlap_extend(GByteArray *tail, const uint8_t *bytes, size_t size);

struct snapshot_overlap {
	size_t padding;	 /* zeros at the end of the tail that may not be trace */
	size_t repeated; /* bytes of the snapshot up to the end of the tail, less those */
};

/* False if the snapshot does not hold the tail. */
bool snapshot_overlap_find(const GByteArray *tail, const uint8_t *bytes, size_t size,
			   struct snapshot_overlap *ret);

/* Tracing is off while a snapshot is copied. This is what follows in the next one. */
enum snapshot_restart { RESTART_NONE, RESTART_TIMED, RESTART_UNTIMED };

/* `tsc` is a time stamp from about then, and becomes that of a timed restart. */
enum snapshot_restart snapshot_overlap_restart(const uint8_t *bytes, size_t size, uint64_t *tsc);
