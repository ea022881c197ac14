/* Applies calls, returns and jumps to a call stack. */
#pragma once

#include "flow/stack.h"

void call_stack_follow(struct call_stack *stack, const struct branch *branches, size_t count);
void call_stack_follow_jump(struct call_stack *stack, const struct branch *branch);
