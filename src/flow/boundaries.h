/* Updates a call stack where its thread's trace stops, starts or has a gap. */
#pragma once

#include "flow/stack.h"

void call_stack_cross_boundary(struct call_stack *stack, const struct branch *branch);

/* A gap that only continues the last one of its thread makes no event. */
void call_stack_add_gap(struct call_stack *stack, const struct gap *gap, uint64_t time);
/* Closes the innermost frame, a signal handler's, and notes where its sigreturn will resume. */
void call_stack_leave_handler(struct call_stack *stack, const struct branch *branch);
