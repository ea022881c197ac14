/*
 * Follows libipt through a script with the return stack that the processor had. libipt's own goes
 * stale, as it pops only on compressed returns. It also does not say which returns those were, so
 * the bits and TIPs that it uses up are counted here.
 */
#pragma once

#include "decoder/script.h"
#include "decoder/site.h"

struct shadow {
	const struct script *script;
	/* The first entry not yet passed, and the TNT bits used. */
	size_t next_entry, bits;
	struct return_stack returns;
	/* This many of the youngest return addresses are on top of libipt's stack too. */
	uint32_t shared_depth;
};

enum shadow_verdict {
	SHADOW_AGREES,
	/* A return took a TIP, and libipt has not popped. */
	SHADOW_DIVERGES,
	/* libipt has taken a compressed return by a stale stack. */
	SHADOW_MISLED,
	/* A compressed return has no call. */
	SHADOW_EMPTY,
};

/* Goes on just after an entry. */
void shadow_seek(struct shadow *shadow, size_t index);

/* Passes the TIP or TIP.PGE of an event. */
void shadow_pass_tip(struct shadow *shadow);

/* Learns where an INSTRUCTION_UNUSUAL went, since only that tells whether it took a TIP. */
void shadow_pass_unusual(struct shadow *shadow, const struct site *last, uint64_t target);

/* Follows the last instruction of a block. */
enum shadow_verdict shadow_step(struct shadow *shadow, const struct site *last);

static inline void shadow_forget_returns(struct shadow *shadow)
{
	shadow->returns.depth = shadow->shared_depth = 0;
}
