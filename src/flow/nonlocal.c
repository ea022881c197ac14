#include "flow/nonlocal.h"

#include "flow/code_site.h"
#include "flow/fibers.h"
#include "flow/hindsight.h"
#include "flow/jump_points.h"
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
	bool has_rival;
	const struct jump_point *point = jump_points_find(stack, branch->to, &has_rival);
	if (point)
		unwind(stack, point->depth, branch, has_rival);
	return point;
}

/* The target's frame is one that the stack does not have. */
static void lose_track(struct call_stack *stack, const struct branch *branch)
{
	if (stack->output->is_scouting)
		hindsight_begin(stack, branch, false);
	else
		hindsight_apply(stack, branch, FRAME_UNWOUND);
}

/* An unwinder stops at the innermost call that has a landing pad. */
static bool follow_to_landing_pad(struct call_stack *stack, const struct branch *branch)
{
	struct code_site target = code_site_find(stack->thread, branch->to);
	if (!target.binary || !binary_is_landing_pad(target.binary, target.offset))
		return false;
	for (uint32_t depth = stack->depth; depth; depth--) {
		const struct frame *frame = &stack->frames[depth - 1];
		/* An interrupted instruction is itself where its function stands; a call lies
		 * before. */
		uint64_t site =
			target.offset + (frame->return_address - branch->to) - !frame->is_signal;
		if (frame->caller && frame->caller->binary == target.binary &&
		    binary_landing_pad(target.binary, site) == target.offset) {
			unwind(stack, depth - 1, branch, false);
			return true;
		}
	}
	lose_track(stack, branch);
	return true;
}

/* The call of setjmp was not seen, or there was none, as with __builtin_setjmp. */
static bool follow_to_waiting_caller(struct call_stack *stack, const struct branch *branch)
{
	uint32_t found = 0;
	bool has_rival = false;
	for (uint32_t depth = stack->depth; depth && !has_rival; depth--) {
		if (stack->frames[depth - 1].caller != branch->to_owner)
			continue;
		has_rival = found;
		found = found ? found : depth;
	}
	if (found)
		unwind(stack, found - 1, branch, has_rival);
	return found;
}

bool nonlocal_leads_behind_call(const struct call_stack *stack, const struct branch *branch)
{
	struct code_site target = code_site_find(stack->thread, branch->to);
	return !(branch->flags & BRANCH_TO_ENTRY) &&
	       (!target.binary || idiom_follows_call(target.bytes, target.size, target.offset));
}

bool nonlocal_follow(struct call_stack *stack, const struct branch *branch)
{
	const struct function *target = branch->to_owner;
	call_stack_charge_search(stack);
	if (follow_to_jump_point(stack, branch) || follow_to_landing_pad(stack, branch))
		return true;
	/* Code of unknown bounds holds many functions, and a switch table may lead to a cold part.
	 */
	return target && target->role == FUNCTION_PLAIN && branch->kind == BRANCH_JUMP &&
	       follow_to_waiting_caller(stack, branch);
}

void nonlocal_follow_switch(struct call_stack *stack, const struct branch *branch)
{
	bool is_entry = branch->flags & BRANCH_TO_ENTRY;
	call_stack_charge_search(stack);
	if (follow_to_jump_point(stack, branch))
		return;
	bool may_be_long_jump =
		((const struct function *)branch->from_owner)->stack_use == STACK_LOADS &&
		!is_entry && !fibers_await(stack, branch) && !fibers_find_hop(stack);
	if (may_be_long_jump &&
	    (follow_to_landing_pad(stack, branch) || follow_to_waiting_caller(stack, branch)))
		return;
	if (stack->output->is_scouting || may_be_long_jump)
		lose_track(stack, branch);
	else
		fibers_switch(stack, branch, !nonlocal_leads_behind_call(stack, branch));
}
