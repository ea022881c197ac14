/* What it means for a call stack that its thread's trace stops, starts, or has a gap. */
#pragma once

#include "flow/stack.h"

void call_stack_cross_boundary(struct call_stack *stack, const struct branch *branch);

/* A gap that only continues the last one of its thread makes no event. */
void call_stack_add_gap(struct call_stack *stack, const struct gap *gap, uint64_t time);
/* The innermost frame is a signal handler's, and returns. */
void call_stack_leave_handler(struct call_stack *stack, const struct branch *branch);
