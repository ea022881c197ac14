/* Applies the timeline's items to the call stacks of their threads. */
#pragma once

#include "flow/call_sites.h"
#include "flow/flow.h"
#include "flow/stack.h"

/* It must not move, since its stacks point to `output`. */
struct follower {
	/* The user sets its `batch` and `hindsight`. */
	struct flow_output output;
	struct call_sites *sites; /* NULL unless lines or inlined functions are wanted */
	/* By thread index; NULL before a thread's first item and after its last. */
	GPtrArray *stacks;
	/* Branches of the last item that are yet to be taken, as the next item. */
	struct timeline_item rest;
	uint64_t time;
	/* Frames come from the stacks of syscalls, for want of a trace. */
	bool is_sampled;
	bool is_ending; /* see timeline_is_ending */
};

void follower_init(struct follower *follower, const struct timeline *timeline,
		   const struct flow_options *options);
void follower_deinit(struct follower *follower);

void follower_take(struct follower *follower, const struct timeline_item *item);
/* Closes every frame that is still open. */
void follower_finish(struct follower *follower);
