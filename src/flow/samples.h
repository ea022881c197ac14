/* What a syscall's stack sample says about a call stack. */
#pragma once

#include "flow/stack.h"

/* Closes and opens inferred frames until the stack is the sample's. */
void call_stack_match_sample(struct call_stack *stack, const struct syscall_record *syscall,
			     uint64_t time);
