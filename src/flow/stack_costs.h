/* Bounds the memory and search time that call stacks may take. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Searching a stack that is no deeper than this is not counted. */
enum { STACK_COSTS_FREE_DEPTH = 1 << 14 };

struct stack_costs {
	/* Room for frames, in all threads and waiting fibers. */
	uint64_t held_frames;
	uint64_t searched_frames;
	bool is_too_deep;
};

/* A stack that was full at `depth` now has room for `capacity` frames. */
void stack_costs_add_growth(struct stack_costs *costs, uint32_t depth, uint32_t capacity);

static inline void stack_costs_add_search(struct stack_costs *costs, uint32_t depth)
{
	costs->searched_frames += depth > STACK_COSTS_FREE_DEPTH ? depth : 0;
}

/* Says which limit has been passed after so many events; NULL if none has. */
const char *stack_costs_find_excess(const struct stack_costs *costs, uint64_t events);
