/* Updates a call stack from a stack sample. */
#pragma once

#include "flow/stack.h"

/* Closes and opens inferred frames until the stack is that of a syscall's sample. */
void call_stack_match_sample(struct call_stack *stack, const struct stack_sample *sample,
			     uint64_t time);

/* The same where a trace starts, so that its returns find their frames. */
void call_stack_start_from_sample(struct call_stack *stack, const struct stack_sample *sample,
				  uint64_t time);
