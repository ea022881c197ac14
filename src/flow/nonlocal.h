/* Branches that leave several frames, or the whole stack: longjmp, exceptions, fiber switches. */
#pragma once

#include "flow/stack.h"

/* For a return or an indirect jump out of a function that has loaded the stack pointer. */
void nonlocal_follow_switch(struct call_stack *stack, const struct branch *branch);
/* For any other branch into the middle of a function. False if it is no nonlocal exit. */
bool nonlocal_follow(struct call_stack *stack, const struct branch *branch);

/* Whether the branch leads to just after a call instruction. */
bool nonlocal_targets_return_site(const struct call_stack *stack, const struct branch *branch);
