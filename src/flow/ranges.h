/*
 * A trace with address filters, in which a thread leaves the traced ranges and comes back. Of what
 * ran outside, only the function that was called from inside gets a frame.
 */
#pragma once

#include "flow/stack.h"

/* For a BRANCH_DISABLE that is no trap. */
void ranges_leave(struct call_stack *stack, const struct branch *branch);
/* The thread is at `branch->to`, and how it got there is not on record. */
void ranges_enter(struct call_stack *stack, const struct branch *branch);
/* A frame whose call was not seen returns to traced code. */
void ranges_return_inside(struct call_stack *stack, const struct branch *branch);
