/* The processor's stack of return addresses, which tells where a compressed return goes. */
#pragma once

#include <stdint.h>

enum { RETURN_STACK_DEPTH = 64 };

/* The oldest entries are overwritten. Every near return pops, compressed or not. */
struct return_stack {
	uint64_t addresses[RETURN_STACK_DEPTH];
	uint32_t top, depth;
};

static inline void return_stack_push(struct return_stack *stack, uint64_t address)
{
	stack->addresses[stack->top++ % RETURN_STACK_DEPTH] = address;
	stack->depth += stack->depth < RETURN_STACK_DEPTH;
}

/* The result means nothing if the stack was empty, which it then still is. */
static inline uint64_t return_stack_pop(struct return_stack *stack)
{
	stack->depth -= stack->depth > 0;
	return stack->addresses[--stack->top % RETURN_STACK_DEPTH];
}

/* Counts from the oldest entry. */
static inline uint64_t return_stack_at(const struct return_stack *stack, uint32_t index)
{
	return stack->addresses[(stack->top - stack->depth + index) % RETURN_STACK_DEPTH];
}
