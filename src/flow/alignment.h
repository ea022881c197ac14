/* Matches the frames inferred after a gap with the stack from before it. */
#pragma once

#include "flow/stack.h"

/* A frame whose call is not in the trace, known from a later return out of it or into it. */
struct inferred_frame {
	const struct function *function;
	/* 0 for the outermost, whose return was never seen. */
	uint64_t return_address;
	const struct inferred_frame *outer;
	/* The flow_output_clock() of its return, or else of when it was last known to be open. */
	uint64_t end;
	/* `return_address` and `outer` come from beyond another gap, so they may be wrong. */
	bool is_linked;
};

/* The two sides of a gap. Each `now` is the flow_output_clock() of its own pass. */
struct stack_before {
	const struct frame *frames;
	uint32_t depth;
	uint64_t now;
};

struct stack_after {
	const struct inferred_frame *inferred;
	uint64_t now;
};

enum alignment_quality {
	/* The two sides have no frame in common. */
	ALIGNMENT_NONE,
	/* They share some frames, and then disagree. */
	ALIGNMENT_PARTIAL,
	ALIGNMENT_WHOLE,
};

struct alignment {
	enum alignment_quality quality;
	/* How many outer frames stay, and how many inferred ones open above them. */
	uint32_t kept, opened;
	/* Return addresses that agree. */
	uint32_t matches;
	/* The inferred frames that match the innermost and outermost kept ones, or NULL. */
	const struct inferred_frame *top, *bottom;
};

/*
 * The likeliest alignment that no return address contradicts. If there is none, tries again
 * without the callers of `is_linked` frames.
 */
struct alignment alignment_find(struct stack_before before, struct stack_after after);
/* Whether the two sides match with no frame closed or opened. */
bool alignment_is_exact(const struct frame *frames, uint32_t depth,
			const struct inferred_frame *inferred);
