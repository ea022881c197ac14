#include "flow/nonlocal.h"

#include "flow/code_site.h"
#include "flow/fibers.h"
#include "flow/jump_points.h"
#include "flow/lookahead.h"
#include "symbols/branch_idioms.h"

static void unwind(struct call_stack *stack, uint32_t depth, const struct branch *branch,
		   bool is_uncertain)
{
	size_t first_event = stack->output->batch->count;
	call_stack_close_to(stack, depth, branch, FRAME_UNWOUND);
	if (is_uncertain)
		call_stack_mark_uncertain(stack, first_event);
	if (branch->kind == BRANCH_RETURN)
		call_stack_emit_raw(stack, branch);
}

static bool follow_to_jump_point(struct call_stack *stack, const struct branch *branch)
{
	bool is_ambiguous;
	stack_costs_add_search(&stack->output->costs,
			       stack->jump_points ? stack->jump_points->len : 0);
	const struct jump_point *point = jump_points_find(stack, branch->to, &is_ambiguous);
	if (point)
		unwind(stack, point->depth, branch, is_ambiguous);
	return point;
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
			unwind(stack, depth - 1, branch, false);
			return true;
		}
	}
	lookahead_resync(stack, branch, FRAME_UNWOUND);
	return true;
}

/* The call of setjmp was not seen, or there was none, as with __builtin_setjmp. */
static bool follow_to_open_caller(struct call_stack *stack, const struct branch *branch)
{
	uint32_t found = 0;
	bool is_ambiguous = false;
	call_stack_charge_search(stack);
	for (uint32_t depth = stack->depth; depth && !is_ambiguous; depth--) {
		if (stack->frames[depth - 1].caller != branch->to_owner)
			continue;
		is_ambiguous = found;
		found = found ? found : depth;
	}
	if (found)
		unwind(stack, found - 1, branch, is_ambiguous);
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
