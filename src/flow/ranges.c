#include "flow/ranges.h"

#include "flow/branches.h"

static void leave_by_return(struct call_stack *stack, const struct branch *branch)
{
	const struct frame *top = call_stack_top(stack);
	if (!top)
		return;
	/* Its sigreturn will not be seen. */
	if (top->is_signal)
		stack->resume_address = top->return_address;
	call_stack_close(stack, branch, FRAME_INSTRUCTION);
}

static void leave_by_jump(struct call_stack *stack, const struct branch *branch)
{
	struct frame *top = call_stack_top(stack);
	if (!top || branch->to_owner == branch->from_owner ||
	    function_has_role(branch->to_owner, FUNCTION_FRAGMENT)) {
		call_stack_emit_raw(stack, branch);
		return;
	}
	if (top->is_unnamed || branch->flags & BRANCH_TO_ENTRY)
		call_stack_follow_jump(stack, branch);
	top = call_stack_top(stack);
	if (top && top->is_unnamed)
		call_stack_settle_name(stack, top, NULL);
	/* It will return to a caller that is outside too, so its end will not be seen. */
	if (top && (!top->return_address || top->is_signal))
		call_stack_close_inferred(stack, stack->depth - 1, branch->time);
}

void ranges_leave(struct call_stack *stack, const struct branch *branch)
{
	stack->is_outside = true;
	stack->resume_address = 0;
	if (branch->detail == BRANCH_EXIT_CALL)
		call_stack_open(stack, branch, FRAME_INSTRUCTION);
	else if (branch->detail == BRANCH_EXIT_RETURN)
		leave_by_return(stack, branch);
	else
		leave_by_jump(stack, branch);
}

/* The branch without its source, which lies outside the ranges. */
static struct branch target_of(const struct branch *branch)
{
	return (struct branch){ .to = branch->to,
				.to_owner = branch->to_owner,
				.time = branch->time };
}

/* The thread resumes in the middle of a function, after a return, a longjmp or an exception. */
static void resume(struct call_stack *stack, const struct branch *branch)
{
	const struct branch arrival = target_of(branch);
	uint32_t returning = call_stack_find_return(stack, branch->to);
	if (returning) {
		call_stack_return_from(stack, returning, &arrival);
		return;
	}
	for (uint32_t depth = stack->depth; depth; depth--) {
		if (stack->frames[depth - 1].function == branch->to_owner) {
			call_stack_close_to(stack, depth, &arrival, FRAME_UNWOUND);
			return;
		}
	}
	if (!stack->depth || !function_has_role(branch->to_owner, FUNCTION_FRAGMENT))
		call_stack_open(stack, &arrival, FRAME_INFERRED);
}

void ranges_enter(struct call_stack *stack, const struct branch *branch)
{
	const struct branch arrival = target_of(branch);
	bool is_call = branch->kind == BRANCH_ENABLE && branch->flags & BRANCH_TO_ENTRY &&
		       !function_has_role(branch->to_owner, FUNCTION_FRAGMENT);
	if (stack->is_stale)
		call_stack_close_inferred(stack, 0, branch->time);
	stack->is_stale = stack->is_outside = false;
	if (branch->to == stack->resume_address)
		return;
	if (is_call)
		call_stack_open(stack, &arrival, FRAME_INSTRUCTION);
	else
		resume(stack, branch);
}

void ranges_return_inside(struct call_stack *stack, const struct branch *branch)
{
	call_stack_close(stack, branch, FRAME_INSTRUCTION);
	resume(stack, branch);
}
