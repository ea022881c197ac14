/*
 * A whole call is a plain call that begins and ends within one timeline item. It leaves the stack
 * as it was, so a view that only adds up needs one small entry for it, and no frame or events.
 */
#pragma once

#include "flow/event.h"
#include "timeline/plain_calls.h"

/* The calls that were still open where a listing stopped, outermost first. */
struct open_calls {
	struct pending_call calls[MAX_PENDING_CALLS];
	/* Their entries in the batch, which stand for nothing. */
	uint32_t entries[MAX_PENDING_CALLS];
	uint32_t count;
};

/*
 * Adds to the batch's `whole_calls` the call at `branch` and those that follow it, up to a branch
 * that needs the stack. Returns that one, or `end`.
 */
const struct branch *whole_calls_list(struct flow_batch *batch, const struct branch *branch,
				      const struct branch *end, struct open_calls *ret);
