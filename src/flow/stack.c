#include "flow/stack.h"

void call_stack_deinit(struct call_stack *stack)
{
	stack->output->costs.held_frames -= stack->capacity;
	g_free(stack->frames);
	g_clear_pointer(&stack->jump_points, g_array_unref);
	g_clear_pointer(&stack->sigreturns, g_array_unref);
}

void call_stack_grow(struct call_stack *stack)
{
	uint32_t capacity = MAX(2 * stack->capacity, 16);
	stack_costs_add_growth(&stack->output->costs, stack->capacity, capacity);
	stack->capacity = capacity;
	stack->frames = g_renew(struct frame, stack->frames, stack->capacity);
}

void call_stack_defer_name(struct call_stack *stack)
{
	struct frame *top = call_stack_top(stack);
	if (top->is_unnamed || top->serial <= stack->output->first_event)
		return;
	top->is_unnamed = true;
	stack->output->unnamed_events++;
}

void call_stack_settle_name(struct call_stack *stack, struct frame *frame,
			    const struct function *function)
{
	struct flow_output *output = stack->output;
	/* Once the call has gone out under the stub's name, its return keeps that name too. */
	if (frame->serial > output->first_event) {
		output->unnamed_events--;
		if (function) {
			frame->function = function;
			output->batch->events[frame->serial - 1 - output->first_event].function =
				function;
		}
	}
	frame->is_unnamed = false;
}

void call_stack_close_to(struct call_stack *stack, uint32_t depth, const struct branch *branch,
			 enum frame_kind kind)
{
	while (stack->depth > depth)
		call_stack_close(stack, branch, kind);
}

void call_stack_close_inferred(struct call_stack *stack, uint32_t depth, uint64_t time)
{
	while (stack->depth > depth)
		call_stack_close(stack, &(struct branch){ .time = time }, FRAME_INFERRED);
}

uint32_t call_stack_find_return(const struct call_stack *stack, uint64_t address)
{
	uint32_t depth = stack->depth;
	while (depth && stack->frames[depth - 1].return_address != address)
		depth--;
	return depth;
}

void call_stack_return_from(struct call_stack *stack, uint32_t depth, const struct branch *branch)
{
	call_stack_close_to(stack, depth, branch, FRAME_UNWOUND);
	call_stack_close(stack, branch, FRAME_INSTRUCTION);
}

void call_stack_reopen(struct call_stack *stack, const struct frame *frames, uint32_t count,
		       const struct branch *branch, enum frame_kind kind)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct branch moment = { .time = branch->time,
					       .to_owner = frames[i].function };
		struct frame *frame = call_stack_open(stack, &moment, kind);
		uint64_t enter_time = frame->enter_time;
		*frame = frames[i];
		struct flow_batch *batch = stack->output->batch;
		batch->events[batch->count - 1].serial = (uint32_t)frame->serial;
		frame->enter_time = enter_time;
		frame->is_unnamed = frame->had_overhead = false;
		if (frame->return_address)
			call_stack_set_caller_address(stack,
						      frame->return_address - !frame->is_signal);
	}
}

void call_stack_add_overhead(struct call_stack *stack, uint64_t amount, uint64_t time)
{
	amount = MIN(amount, time - stack->overhead - stack->last_clock);
	stack->overhead += amount;
	for (uint32_t i = stack->depth; amount && i && !stack->frames[i - 1].had_overhead; i--)
		stack->frames[i - 1].had_overhead = true;
}

void call_stack_forget_resumption(struct call_stack *stack)
{
	stack->resume_address = 0;
	if (stack->sigreturns)
		g_array_set_size(stack->sigreturns, 0);
}

void call_stack_emit_raw(struct call_stack *stack, const struct branch *branch)
{
	if (!stack->output->wants_raw)
		return;
	struct flow_event *event = call_stack_emit(stack, FLOW_RAW_BRANCH, branch);
	event->kind = branch->kind;
	event->branch_detail = branch->detail;
}

void call_stack_mark_uncertain(struct call_stack *stack, size_t first)
{
	struct flow_batch *batch = stack->output->batch;
	for (size_t i = first; i < batch->count; i++)
		batch->events[i].is_uncertain = true;
}
