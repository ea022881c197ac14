/*
 * A brief call is a plain call that begins and ends between two ticks of the trace's clock, as most
 * do. It has no measurable time and leaves the stack as it was, so a view that only counts needs
 * its function and not its branches.
 */
#pragma once

#include "decoder/branch.h"
#include "symbols/function.h"

/* A list may have several of these for one function. */
struct brief_count {
	const struct function *function;
	uint64_t calls;
};

/* Zeroed means empty. */
struct brief_calls {
	struct brief_count *counts;
	size_t capacity;
};

/*
 * Replaces the contents of `ret` by the branches of `whole` less its brief calls. These are counted
 * in `list`, to which a BRANCH_BRIEF_CALLS at the end of each unbroken run of branches then points.
 * The branches of `whole` are spoilt.
 */
void brief_calls_abridge(struct branch_batch *whole, struct branch_batch *ret,
			 struct brief_calls *list);

void brief_calls_deinit(struct brief_calls *list);
