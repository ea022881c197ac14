/* Fits the frames that later returns reveal to the stack that was known before. */
#pragma once

#include "flow/stack.h"

/* A frame as the future tells of it. */
struct lead {
	const struct function *function;
	/* 0 for the outermost, whose return was never seen. */
	uint64_t return_address;
	const struct lead *outer;
	/* The scout's clock when it returned, or else when it was last known to be open. */
	uint64_t end;
	/* Its return came after further gaps, and may be another frame's. */
	bool is_linked;
};

/* Both sides of a gap. Each has its clock, which counts events as flow_output_clock does. */
struct past {
	const struct frame *frames;
	uint32_t depth;
	uint64_t now;
};

struct future {
	const struct lead *leads;
	uint64_t now;
};

enum alignment_quality {
	/* The leads have nothing in common with the stack. */
	ALIGNMENT_NONE,
	/* They share some frames, and then disagree. */
	ALIGNMENT_PARTIAL,
	ALIGNMENT_WHOLE,
};

struct alignment {
	enum alignment_quality quality;
	/* The outer frames that stay, and the inner leads that are new above them. */
	uint32_t kept, fresh;
	/* Return addresses that agree. */
	uint32_t matches;
	/* The first lead that is not new, and the one for the outermost frame; each may be NULL. */
	const struct lead *joint, *bottom;
};

/* The likeliest of the fits that nothing contradicts. If linked leads contradict all, they are left
 * out.
 */
struct alignment alignment_find(struct past past, struct future future);
/* Whether they agree as they stand. */
bool alignment_is_exact(const struct frame *frames, uint32_t depth, const struct lead *leads);
