/* Matches the frames inferred after a gap with the stack from before it. */
#pragma once

#include "flow/stack.h"

/* A frame whose call is not in the trace, known from a later return out of it or into it. */
struct inferred_frame {
	const struct function *function;
	/* 0 for the outermost, whose return was never seen. */
	uint64_t return_address;
	const struct inferred_frame *outer;
	/* `return_address` and `outer` come from beyond another gap, so they may be wrong. */
	bool is_linked;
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
 * Of the alignments that no return address contradicts, the one that closes and opens the fewest
 * frames; on a tie, the one that opens fewer. If there is none, tries again without the callers of
 * `is_linked` frames, and then settles for the longest partial match.
 */
struct alignment alignment_find(const struct frame *frames, uint32_t depth,
				const struct inferred_frame *inferred);
/* Whether the two sides match with no frame closed or opened. */
bool alignment_is_exact(const struct frame *frames, uint32_t depth,
			const struct inferred_frame *inferred);
