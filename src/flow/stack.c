#include "flow/stack.h"

void call_stack_deinit(struct call_stack *stack)
{
	g_free(stack->frames);
}

void call_stack_grow(struct call_stack *stack)
{
	stack->capacity = MAX(2 * stack->capacity, 16);
	stack->frames = g_renew(struct frame, stack->frames, stack->capacity);
}

void call_stack_defer_name(struct call_stack *stack)
{
	struct flow_output *output = stack->output;
	call_stack_top(stack)->unnamed_event = output->first_event + output->batch->count;
	output->unnamed_events++;
}

void call_stack_settle_name(struct call_stack *stack, struct frame *frame,
			    const struct function *function)
{
	struct flow_output *output = stack->output;
	/* Once the call has gone out under the stub's name, its return keeps that name too. */
	if (frame->unnamed_event > output->first_event) {
		output->unnamed_events--;
		if (function) {
			frame->function = function;
			output->batch->events[frame->unnamed_event - 1 - output->first_event]
				.function = function;
		}
	}
	frame->unnamed_event = 0;
}

void call_stack_close_to(struct call_stack *stack, uint32_t depth, const struct branch *branch,
			 enum frame_kind kind)
{
	while (stack->depth > depth)
		call_stack_close(stack, branch, kind);
	stack->doubtful_depth = MIN(stack->doubtful_depth, depth);
}

void call_stack_inherit(struct call_stack *stack, const struct call_stack *parent, uint64_t time)
{
	for (uint32_t i = 0; i < parent->depth; i++) {
		const struct frame *original = &parent->frames[i];
		const struct branch branch = { .time = time, .to_owner = original->function };
		struct frame *frame = call_stack_open(stack, &branch, FRAME_INFERRED);
		*frame = *original;
		frame->enter_time = FLOW_NO_DURATION;
		frame->unnamed_event = 0;
	}
}
