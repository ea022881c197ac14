/* Finds where a snapshot of a ring takes up from the trace that earlier snapshots held. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A `tail` is the end of the trace so far, from its last whole PSB+. The time stamp in that makes
 * it unique; in a trace without any, a loop that repeats exactly can be joined at the wrong turn.
 */
void snapshot_seam_extend(GByteArray *tail, const uint8_t *bytes, size_t size);

struct snapshot_seam {
	size_t padding;	 /* zeros at the end of the tail that may not be trace */
	size_t repeated; /* bytes of the snapshot up to the end of the tail, less those */
};

/* False if the snapshot does not hold the tail. */
bool snapshot_seam_find(const GByteArray *tail, const uint8_t *bytes, size_t size,
			struct snapshot_seam *ret);

/* Whether the first packet other than padding is a PSB, as when tracing was turned on again. */
bool snapshot_seam_is_restart(const uint8_t *bytes, size_t size);
