/* Branches that leave several frames, or the whole stack: longjmp, exceptions, fiber switches. */
#pragma once

#include "flow/stack.h"

/* For a return or an indirect jump out of a function that has loaded the stack pointer. */
void nonlocal_follow_switch(struct call_stack *stack, const struct branch *branch);
/* For any other that leads into the middle of a function. False if it leaves no frame. */
bool nonlocal_follow(struct call_stack *stack, const struct branch *branch);

/* Whether the branch leads to just after a call instruction. */
bool nonlocal_leads_behind_call(const struct call_stack *stack, const struct branch *branch);
