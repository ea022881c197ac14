/* Gives recorded arguments and results to the events of the calls that they belong to. */
#pragma once

#include "flow/stack.h"

/* For values that come while the thread's trace is interrupted. Those that fit no call are dropped.
 */
void frame_values_take(struct call_stack *stack, struct call_values *values);
