/* Applies the timeline's items to the call stacks of their threads. */
#pragma once

#include "flow/call_sites.h"
#include "flow/flow.h"
#include "flow/stack.h"

/* It must not move, since its stacks point to `output`. */
struct stack_builder {
	/* The user sets its `batch` and `lookahead`. */
	struct flow_output output;
	struct call_sites *sites; /* NULL unless lines or inlined functions are wanted */
	/* By thread index; NULL before a thread's first item and after its last. */
	GPtrArray *stacks;
	/* Branches of the last item that are yet to be taken, as the next item. */
	struct timeline_item rest;
	uint64_t time;
	uint64_t least_off_cpu; /* see flow_options */
	/* There is no trace, so frames come from the stack samples of syscalls. */
	bool is_sampled;
	bool is_ending; /* see timeline_is_ending */
};

void stack_builder_init(struct stack_builder *builder, const struct timeline *timeline,
			const struct flow_options *options);
void stack_builder_deinit(struct stack_builder *builder);

void stack_builder_take(struct stack_builder *builder, const struct timeline_item *item);
/* Closes every frame that is still open. */
void stack_builder_finish(struct stack_builder *builder);
