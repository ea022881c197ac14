/*
 * A brief call is an everyday one that begins and ends between two ticks of the trace's clock. Most
 * calls are. They take no time and leave the stack as it was, so for a view that only counts, a
 * list of their functions can stand for their branches.
 */
#pragma once

#include "decoder/branch.h"
#include "symbols/function.h"

/* Zeroed means empty. */
struct brief_calls {
	const struct function **functions;
	size_t capacity;
};

/*
 * Replaces the contents of `ret` by the branches of `whole` less its brief calls. These go into
 * `list`, to which a BRANCH_BRIEF_CALLS at the end of each unbroken run of branches then points.
 */
void brief_calls_abridge(const struct branch_batch *whole, struct branch_batch *ret,
			 struct brief_calls *list);

void brief_calls_deinit(struct brief_calls *list);
