#include "flow/stack_costs.h"

#include <glib.h>

/* An 8 MiB stack overflows at half of this. It is a power of two, as capacities are. */
#define MAX_DEPTH 1048576
#define MAX_HELD_FRAMES 8388608
enum { SEARCH_ALLOWANCE = 1 << 28, SEARCH_PER_EVENT = 256 };

void stack_costs_add_growth(struct stack_costs *costs, uint32_t depth, uint32_t capacity)
{
	costs->held_frames += capacity - depth;
	costs->is_too_deep |= depth >= MAX_DEPTH;
}

const char *stack_costs_find_excess(const struct stack_costs *costs, uint64_t events)
{
	if (costs->is_too_deep)
		return "a call stack is more than " G_STRINGIFY(MAX_DEPTH) " frames deep";
	if (costs->held_frames > MAX_HELD_FRAMES)
		return "the call stacks need room for more than " G_STRINGIFY(
			MAX_HELD_FRAMES) " frames";
	if (costs->searched_frames > SEARCH_ALLOWANCE + SEARCH_PER_EVENT * events)
		return "very deep call stacks need more than 256 frames searched for each event";
	return NULL;
}
