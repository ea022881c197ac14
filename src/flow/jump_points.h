/* The calls of setjmp and its like that a stack's frames have made, and may be jumped back to. */
#pragma once

#include "flow/stack.h"

struct jump_point {
	uint64_t address; /* 0 for a handler, which is known only by its stack pointer */
	/* The frame that made the call, as the depth inside it and its serial. */
	uint32_t depth;
	uint64_t serial;
	uint64_t stack_pointer; /* 0 if it is not on record */
};

/* The innermost frame has just entered such a function. */
void jump_points_add(struct call_stack *stack);
/* That function has saved this stack pointer. */
void jump_points_set_pointer(struct call_stack *stack, uint64_t stack_pointer);
/* The innermost frame has saved it for a handler of its own. */
void jump_points_add_handler(struct call_stack *stack, uint64_t stack_pointer);

/* The point with this address and stack pointer whose frame is still open, or NULL. */
const struct jump_point *jump_points_find_exact(const struct call_stack *stack, uint64_t address,
						uint64_t stack_pointer);
/* The innermost such point with any stack pointer. Also gives the depth of the outermost. */
const struct jump_point *jump_points_find(const struct call_stack *stack, uint64_t address,
					  uint32_t *least_depth_ret);
/* The innermost for any address. */
const struct jump_point *jump_points_last(const struct call_stack *stack);
