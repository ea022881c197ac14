#include "flow/branches.h"

static bool has_role(const struct function *function, enum function_role role)
{
	return function && function->role == role;
}

/* Code on the way to a library function, rather than that function. */
static bool is_passage(const struct function *function)
{
	return has_role(function, FUNCTION_STUB) || has_role(function, FUNCTION_BINDER);
}

static void emit_raw(struct call_stack *stack, const struct branch *branch)
{
	if (stack->output->wants_raw)
		call_stack_emit(stack, FLOW_RAW_BRANCH, branch)->kind = branch->kind;
}

static inline void follow_call(struct call_stack *stack, const struct branch *branch)
{
	/* A call to the next instruction only fetches its address. */
	if (G_UNLIKELY(branch->to == branch->from + branch->size &&
		       !(branch->flags & BRANCH_TO_ENTRY))) {
		emit_raw(stack, branch);
		return;
	}
	call_stack_open(stack, branch, FRAME_INSTRUCTION);
	if (has_role(branch->to_owner, FUNCTION_STUB))
		call_stack_defer_name(stack);
}

/* The return tells which frames from before a gap ended in it, and whose frame this one is now. */
static void settle_after_gap(struct call_stack *stack, uint32_t depth, const struct branch *branch)
{
	const struct branch unseen = { .time = branch->time, .to_owner = branch->from_owner };
	call_stack_close_to(stack, depth, &unseen, FRAME_INFERRED);
	if (call_stack_top(stack)->function != branch->from_owner &&
	    !has_role(branch->from_owner, FUNCTION_FRAGMENT)) {
		call_stack_close(stack, &unseen, FRAME_INFERRED);
		call_stack_open(stack, &unseen, FRAME_INFERRED);
	}
	stack->doubtful_depth = depth - 1;
}

static void follow_odd_return(struct call_stack *stack, const struct branch *branch)
{
	for (uint32_t depth = stack->depth; depth; depth--) {
		if (stack->frames[depth - 1].return_address == branch->to) {
			if (depth <= stack->doubtful_depth)
				settle_after_gap(stack, depth, branch);
			call_stack_close_to(stack, depth, branch, FRAME_UNWOUND);
			call_stack_close(stack, branch, FRAME_INSTRUCTION);
			return;
		}
	}
	const struct frame *top = call_stack_top(stack);
	if (top && top->is_signal) {
		stack->interrupted_address = top->return_address;
	} else {
		/* From a frame that was entered before the trace began, or during a gap. */
		const struct branch unseen = { .time = branch->time,
					       .to_owner = branch->from_owner };
		call_stack_open(stack, &unseen, FRAME_INFERRED);
	}
	call_stack_close(stack, branch, FRAME_INSTRUCTION);
}

static inline void follow_return(struct call_stack *stack, const struct branch *branch)
{
	if (G_LIKELY(stack->depth > stack->doubtful_depth &&
		     stack->frames[stack->depth - 1].return_address == branch->to))
		call_stack_close(stack, branch, FRAME_INSTRUCTION);
	else
		follow_odd_return(stack, branch);
}

static void follow_tail_call(struct call_stack *stack, const struct branch *branch)
{
	const struct frame replaced = *call_stack_top(stack);
	call_stack_close(stack, branch, FRAME_TAIL);
	struct frame *frame = call_stack_open(stack, branch, FRAME_TAIL);
	frame->return_address = replaced.return_address;
	frame->caller = replaced.caller;
	frame->is_signal = replaced.is_signal;
	if (has_role(branch->to_owner, FUNCTION_STUB))
		call_stack_defer_name(stack);
}

/* An indirect jump into the middle of a function that is waiting for a call to return. */
static void follow_long_jump(struct call_stack *stack, const struct branch *branch)
{
	for (uint32_t depth = stack->depth; depth; depth--) {
		if (stack->frames[depth - 1].caller == branch->to_owner) {
			call_stack_close_to(stack, depth - 1, branch, FRAME_UNWOUND);
			return;
		}
	}
}

static void follow_jump(struct call_stack *stack, const struct branch *branch)
{
	struct frame *top = call_stack_top(stack);
	const struct function *target = branch->to_owner;
	if (!top || !target)
		return;
	if (top->unnamed_event) {
		if (!is_passage(target))
			call_stack_settle_name(stack, top, target);
	} else if (target->role == FUNCTION_FRAGMENT || target == top->function) {
		return;
	} else if (branch->flags & BRANCH_TO_ENTRY) {
		follow_tail_call(stack, branch);
	} else if (branch->flags & BRANCH_INDIRECT) {
		follow_long_jump(stack, branch);
	}
}

void call_stack_follow(struct call_stack *stack, const struct branch *branches, size_t count)
{
	stack->is_in_gap = false;
	for (const struct branch *branch = branches; branch < branches + count; branch++) {
		stack->instructions += branch->instructions;
		if (branch->kind == BRANCH_CALL)
			follow_call(stack, branch);
		else if (branch->kind == BRANCH_RETURN)
			follow_return(stack, branch);
		else
			follow_jump(stack, branch);
	}
}
