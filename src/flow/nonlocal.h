/* Branches that leave several frames, or the whole stack: longjmp, exceptions, fiber switches. */
#pragma once

#include "flow/stack.h"

/* For a return or an indirect jump out of a function that has loaded the stack pointer. */
void nonlocal_follow_switch(struct call_stack *stack, const struct branch *branch);
/* For any other branch into the middle of a function. False if it is no nonlocal exit. */
bool nonlocal_follow(struct call_stack *stack, const struct branch *branch);

/* The thread has saved or loaded its stack pointer. */
void nonlocal_take_move(struct call_stack *stack, const struct stack_pointer_move *move,
			uint64_t time);
/* Whether the branch only completes an exit whose frames such a load has closed. */
bool nonlocal_reaches_handler(const struct call_stack *stack, const struct branch *branch);

/* The depth of the innermost frame that was called from `function`, or 0, and of the outermost. */
uint32_t nonlocal_find_callee(const struct call_stack *stack, const struct function *function,
			      uint32_t *outermost_ret);
/* The thread goes on with `depth` frames, but as few as `least_depth` may be right. */
void nonlocal_doubt(struct call_stack *stack, uint32_t depth, uint32_t least_depth);
/* Marks what those frames have done since. The events from `doubt.next_event` on are theirs. */
void nonlocal_mark_doubted(struct call_stack *stack);

/* Whether the branch leads to just after a call instruction. */
bool nonlocal_targets_return_site(const struct call_stack *stack, const struct branch *branch);
