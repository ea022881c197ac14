#include "flow/nonlocal.h"

#include "flow/code_site.h"
#include "flow/fibers.h"
#include "flow/jump_points.h"
#include "flow/lookahead.h"
#include "symbols/branch_idioms.h"

void nonlocal_doubt(struct call_stack *stack, uint32_t depth, uint32_t least_depth)
{
	if (least_depth >= depth)
		return;
	nonlocal_mark_doubted(stack);
	if (stack->doubt.depth)
		least_depth = MIN(least_depth, stack->doubt.least);
	stack->doubt =
		(struct depth_doubt){ depth, least_depth,
				      stack->output->first_event + stack->output->batch->count };
}

void nonlocal_mark_doubted(struct call_stack *stack)
{
	struct depth_doubt *doubt = &stack->doubt;
	struct flow_batch *batch = stack->output->batch;
	uint64_t first = stack->output->first_event;
	for (size_t i = doubt->next_event - first; doubt->depth && i < batch->count; i++) {
		struct flow_event *event = &batch->events[i];
		if (event->depth > doubt->depth ||
		    (event->type != FLOW_CALL && event->type != FLOW_RETURN &&
		     event->type != FLOW_SYSCALL))
			continue;
		event->is_uncertain = true;
		if (event->depth < doubt->depth)
			doubt->depth = event->depth < doubt->least ? 0 : event->depth;
	}
	doubt->next_event = first + batch->count;
}

/* Closes frames until `depth` are left, where as few as `least_depth` may be right. */
static void unwind(struct call_stack *stack, uint32_t depth, uint32_t least_depth,
		   const struct branch *branch)
{
	size_t first_event = stack->output->batch->count;
	call_stack_close_to(stack, depth, branch, FRAME_UNWOUND);
	if (least_depth < depth)
		call_stack_mark_uncertain(stack, first_event);
	nonlocal_doubt(stack, depth, least_depth);
	if (branch->kind == BRANCH_RETURN)
		call_stack_emit_raw(stack, branch);
}

static void charge_point_search(struct call_stack *stack)
{
	stack_costs_add_search(&stack->output->costs,
			       stack->jump_points ? stack->jump_points->len : 0);
}

static bool follow_to_jump_point(struct call_stack *stack, const struct branch *branch)
{
	charge_point_search(stack);
	const struct jump_point *point = jump_points_find_exact(
		stack, branch->to, call_stack_load_before(stack, branch).pointer);
	uint32_t least_depth = point ? point->depth : 0;
	if (!point)
		point = jump_points_find(stack, branch->to, &least_depth);
	if (point)
		unwind(stack, point->depth, least_depth, branch);
	return point;
}

static void take_load(struct call_stack *stack, const struct stack_pointer_move *move,
		      uint64_t time)
{
	const struct jump_point *handler = jump_points_find_exact(stack, 0, move->pointer);
	stack->load =
		(struct stack_load){ move->before, move->pointer, stack->branch_index, handler };
	/* At once, since a jump to a handler within one function is not reported. */
	if (handler)
		call_stack_close_to(stack, handler->depth, &(struct branch){ .time = time },
				    FRAME_UNWOUND);
	else
		fibers_note_load(stack, move->before);
}

void nonlocal_take_move(struct call_stack *stack, const struct stack_pointer_move *move,
			uint64_t time)
{
	if (stack->is_stale)
		return;
	charge_point_search(stack);
	if (move->is_load)
		take_load(stack, move, time);
	else if (move->is_for_caller)
		jump_points_set_pointer(stack, move->pointer);
	else
		jump_points_add_handler(stack, move->pointer);
}

bool nonlocal_reaches_handler(const struct call_stack *stack, const struct branch *branch)
{
	const struct frame *top = call_stack_top(stack);
	return call_stack_load_before(stack, branch).has_unwound &&
	       !(branch->flags & BRANCH_TO_ENTRY) && !(top && top->return_address == branch->to);
}

/* An unwinder stops at the innermost call that has a landing pad. */
static bool follow_to_landing_pad(struct call_stack *stack, const struct branch *branch)
{
	struct code_site target = code_site_find(stack->thread, branch->to);
	if (!target.binary || !binary_is_landing_pad(target.binary, target.offset))
		return false;
	call_stack_charge_search(stack);
	for (uint32_t depth = stack->depth; depth; depth--) {
		const struct frame *frame = &stack->frames[depth - 1];
		/* A call ends before its return address; a signal resumes at it. */
		uint64_t site =
			target.offset + (frame->return_address - branch->to) - !frame->is_signal;
		if (frame->caller && frame->caller->binary == target.binary &&
		    binary_landing_pad(target.binary, site) == target.offset) {
			unwind(stack, depth - 1, depth - 1, branch);
			return true;
		}
	}
	lookahead_resync(stack, branch, FRAME_UNWOUND);
	return true;
}

uint32_t nonlocal_find_callee(const struct call_stack *stack, const struct function *function,
			      uint32_t *outermost_ret)
{
	uint32_t found = 0;
	for (uint32_t depth = stack->depth; depth; depth--) {
		if (stack->frames[depth - 1].caller != function)
			continue;
		*outermost_ret = depth;
		found = found ? found : depth;
	}
	return found;
}

/* The call of setjmp was not seen, or there was none, as with __builtin_setjmp. */
static bool follow_to_open_caller(struct call_stack *stack, const struct branch *branch)
{
	uint32_t outermost = 0;
	call_stack_charge_search(stack);
	uint32_t found = nonlocal_find_callee(stack, branch->to_owner, &outermost);
	if (found)
		unwind(stack, found - 1, outermost - 1, branch);
	return found;
}

bool nonlocal_targets_return_site(const struct call_stack *stack, const struct branch *branch)
{
	struct code_site target = code_site_find(stack->thread, branch->to);
	return !(branch->flags & BRANCH_TO_ENTRY) &&
	       (!target.binary || idiom_follows_call(target.bytes, target.size, target.offset));
}

bool nonlocal_follow(struct call_stack *stack, const struct branch *branch)
{
	if (follow_to_jump_point(stack, branch) || follow_to_landing_pad(stack, branch))
		return true;
	/* Unbounded code holds many functions, and a switch table may lead to a cold part. */
	return function_has_role(branch->to_owner, FUNCTION_PLAIN) && branch->kind == BRANCH_JUMP &&
	       follow_to_open_caller(stack, branch);
}

void nonlocal_follow_switch(struct call_stack *stack, const struct branch *branch)
{
	const struct function *source = branch->from_owner;
	call_stack_charge_search(stack);
	if (follow_to_jump_point(stack, branch))
		return;
	if (source->stack_use == STACK_LOADS && !stack->output->is_lookahead_pass)
		fibers_collect(stack, branch);
	bool may_be_long_jump = source->stack_use == STACK_LOADS &&
				!(branch->flags & BRANCH_TO_ENTRY) &&
				!fibers_await(stack, branch) && !fibers_find_hop(stack);
	if (may_be_long_jump &&
	    (follow_to_landing_pad(stack, branch) || follow_to_open_caller(stack, branch)))
		return;
	if (stack->output->is_lookahead_pass || may_be_long_jump)
		lookahead_resync(stack, branch, FRAME_UNWOUND);
	else
		fibers_switch(stack, branch, !nonlocal_targets_return_site(stack, branch));
}
