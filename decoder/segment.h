/* A stream is cut at PSBs into segments that decode independently, in any order. */
#pragma once

#include "decoder/config.h"

#include <stdbool.h>
#include <stddef.h>

/* How far past a segment's end the decoder may need to see, to read the next PSB+. */
enum { SEGMENT_LOOKAHEAD = 256 };

struct segment {
	/* Starts with a PSB, and may hold more of them. */
	const uint8_t *bytes;
	size_t size;
	/*
	 * Bytes of the same stream that follow directly, starting with the next PSB: at least
	 * SEGMENT_LOOKAHEAD where the stream has that many. 0 at its end and before a loss, where
	 * the last packet may be cut short. Nothing beyond them is read.
	 */
	size_t lookahead;
	/* A full TSC value from about the same time, for the top byte that packets leave out. */
	uint64_t reference_tsc;
};

/* The offset of the first PSB that lies wholly in `bytes`, or `size` if there is none. */
size_t segment_find_start(const uint8_t *bytes, size_t size);

/*
 * For an unfinished period: its size up to where tracing last stopped, or 0. What follows cannot
 * change the branches of that part. `ret_is_running` says whether tracing is on at its end.
 */
size_t segment_find_last_stop(const uint8_t *bytes, size_t size, bool *ret_is_running);

/* The time in the segment's first PSB+, in nanoseconds; 0 if it has none. */
uint64_t segment_start_time(const struct segment *segment, const struct trace_config *config);
