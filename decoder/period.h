/*
 * The stretch from one PSB to the next. The processor carries no state across a PSB, so periods
 * are decoded one by one, and it makes no difference at which PSBs a stream was cut.
 */
#pragma once

#include "decoder/packet.h"
#include "decoder/segment.h"

/* What a PSB+ says. */
struct period_header {
	bool is_valid;
	/* It is not valid only because the bytes end in it. */
	bool is_cut_short;
	/* Tracing is on, and the next instruction is at `ip`. */
	bool is_running;
	uint64_t ip;
	size_t size;
	struct packet_state state;
};

struct period {
	const uint8_t *bytes;
	size_t size;
	struct period_header header;
	/* The stream ends here, perhaps inside a packet. */
	bool is_last;
	/* Where the period ends, if it is valid. */
	struct period_header next;
};

/* Describes the period at `offset`. Its size is 0 only at the segment's end. */
void period_open(const struct segment *segment, size_t offset, const struct trace_config *config,
		 struct period *ret);
