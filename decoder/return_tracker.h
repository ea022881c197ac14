/*
 * Follows libipt through a rewrite with the return stack that the processor had. libipt's own goes
 * stale, as it pops only on compressed returns. It also does not say which returns those were, so
 * the bits and TIPs that it uses up are counted here.
 */
#pragma once

#include "decoder/rewrite.h"
#include "decoder/site.h"

struct return_tracker {
	const struct rewrite *rewrite;
	/* The first entry not yet passed, and the TNT bits used. */
	size_t next_entry, bits;
	struct return_stack returns;
	/* This many of the youngest return addresses are on top of libipt's stack too. */
	uint32_t shared_depth;
};

enum return_tracker_verdict {
	TRACKER_AGREES,
	/* A return took a TIP, and libipt has not popped. */
	TRACKER_DIVERGES,
	/* libipt has taken a compressed return by a stale stack. */
	TRACKER_MISLED,
	/* A compressed return has no call. */
	TRACKER_EMPTY,
};

/* Goes on just after an entry. */
void return_tracker_seek(struct return_tracker *tracker, size_t index);

/* Passes the TIP or TIP.PGE of an event. */
void return_tracker_pass_tip(struct return_tracker *tracker);

/* Learns where an INSTRUCTION_UNUSUAL went, since only that tells whether it took a TIP. */
void return_tracker_pass_unusual(struct return_tracker *tracker, const struct site *last,
				 uint64_t target);

/* Follows the last instruction of a block. */
enum return_tracker_verdict return_tracker_step(struct return_tracker *tracker,
						const struct site *last);

static inline void return_tracker_forget_returns(struct return_tracker *tracker)
{
	tracker->returns.depth = tracker->shared_depth = 0;
}
