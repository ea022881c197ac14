/* The calls of setjmp and its like that a stack's frames have made, and may be jumped back to. */
#pragma once

#include "flow/stack.h"

struct jump_point {
	uint64_t address;
	/* The frame that made the call, as the depth inside it and its serial. */
	uint32_t depth;
	uint64_t serial;
};

/* The innermost frame has just entered such a function. */
void jump_points_add(struct call_stack *stack);

/* The innermost point for an address whose frame is still open, or NULL. */
const struct jump_point *jump_points_find(const struct call_stack *stack, uint64_t address,
					  bool *is_ambiguous_ret);
/* The innermost for any address. */
const struct jump_point *jump_points_last(const struct call_stack *stack);
