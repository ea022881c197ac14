#include "flow/boundaries.h"

#include "flow/lookahead.h"
#include "flow/ranges.h"

static void stop(struct call_stack *stack, const struct branch *branch, uint64_t resume_address,
		 uint8_t restart_size)
{
	stack->resume_address = resume_address;
	stack->resume_function = branch->from_owner;
	stack->restart_size = restart_size;
	stack->switches_lost_at_stop = stack->output->switches_lost;
}

void call_stack_leave_handler(struct call_stack *stack, const struct branch *branch)
{
	const struct frame *handler = call_stack_top(stack);
	const struct pending_sigreturn pending = { handler->return_address, handler->caller,
						   stack->depth - 1 };
	if (!stack->sigreturns)
		stack->sigreturns = g_array_new(false, false, sizeof(pending));
	g_array_append_val(stack->sigreturns, pending);
	call_stack_close(stack, branch, FRAME_INSTRUCTION);
}

/* The first syscall after a handler's return, outside any further handler, is its sigreturn. */
static void take_sigreturn(struct call_stack *stack)
{
	GArray *all = stack->sigreturns;
	while (all && all->len) {
		struct pending_sigreturn last =
			g_array_index(all, struct pending_sigreturn, all->len - 1);
		if (last.depth < stack->depth)
			return;
		g_array_set_size(all, all->len - 1);
		if (last.depth == stack->depth) {
			stack->resume_address = last.address;
			stack->resume_function = last.function;
			return;
		}
	}
}

static void resync(struct call_stack *stack, const struct branch *branch)
{
	/* A program's entry point has no callers to infer, even if its exec is not recorded. */
	bool is_start =
		!stack->has_run && branch->kind == BRANCH_ENABLE && branch->flags & BRANCH_TO_ENTRY;
	stack->is_stale = false;
	if (is_start)
		stack->is_rooted = true;
	else
		lookahead_resync(stack, branch, FRAME_INFERRED);
}

static bool awaits_return_to(const struct call_stack *stack, uint64_t address)
{
	return stack->depth && stack->frames[stack->depth - 1].return_address == address &&
	       !stack->frames[stack->depth - 1].is_signal;
}

static void start(struct call_stack *stack, const struct branch *branch)
{
	uint64_t expected = stack->resume_address;
	if (!expected || expected - branch->to <= stack->restart_size)
		return;

	if (stack->switches_lost_at_stop != stack->output->switches_lost) {
		const struct gap gap = { .reason = GAP_LOST, .extent = GAP_IN_TRACE };
		call_stack_add_gap(stack, &gap, branch->time);
	} else if (awaits_return_to(stack, branch->to)) {
		/* The kernel emulated the return, as it does for the vsyscall page. */
		call_stack_close_inferred(stack, stack->depth - 1, branch->time);
	} else if (branch->flags & BRANCH_TO_ENTRY) {
		struct frame *frame = call_stack_open(stack, branch, FRAME_SIGNAL);
		frame->return_address = expected;
		frame->caller = stack->resume_function;
		frame->is_signal = true;
	}
}

/* False unless the branch leaves or enters the ranges of a filtered trace. */
static bool cross_range(struct call_stack *stack, const struct branch *branch)
{
	if (branch->kind == BRANCH_DISABLE && branch->detail != BRANCH_EXIT_TRAP) {
		ranges_leave(stack, branch);
		return true;
	}
	if ((branch->kind != BRANCH_ENABLE && branch->kind != BRANCH_SYNC) ||
	    (stack->has_run && !stack->is_stale && !stack->is_outside))
		return false;
	if (branch->kind == BRANCH_ENABLE)
		call_stack_emit_raw(stack, branch);
	ranges_enter(stack, branch);
	stack->has_run = true;
	stack->resume_address = 0;
	return true;
}

void call_stack_cross_boundary(struct call_stack *stack, const struct branch *branch)
{
	stack->instructions += branch->instructions;
	stack->first_branch = branch;
	/* A pause between a load and its jump does not part them. */
	stack->load.branch_index += stack->load.branch_index == stack->branch_index;
	if (stack->output->is_filtered && cross_range(stack, branch)) {
		stack->is_in_gap = false;
		stack->branch_index++;
		return;
	}
	if (branch->kind != BRANCH_SYNC)
		call_stack_emit_raw(stack, branch);
	switch (branch->kind) {
	case BRANCH_ENABLE:
	case BRANCH_SYNC:
		if (branch->kind == BRANCH_ENABLE)
			start(stack, branch);
		if (stack->is_stale || (branch->kind == BRANCH_SYNC && !stack->has_run))
			resync(stack, branch);
		stack->has_run = true;
		stack->resume_address = 0;
		break;
	case BRANCH_SYSCALL:
		stop(stack, branch, branch->from + branch->size, branch->size);
		take_sigreturn(stack);
		break;
	case BRANCH_INTERRUPT:
		/* A call of a null pointer stops at 0, which as a resume address means none. */
		stop(stack, branch, branch->from ?: 1, !branch->from);
		break;
	case BRANCH_DISABLE:
		stop(stack, branch,
		     branch->detail == BRANCH_EXIT_TRAP ? branch->from + branch->size : 0, 0);
		break;
	default:
		stack->resume_address = 0;
		break;
	}
	stack->branch_index++;
}

static bool continues(const struct gap *gap, const struct gap *last)
{
	return gap->extent == GAP_IN_TRACE && last->extent == GAP_IN_TRACE &&
	       gap->reason == last->reason && gap->problem == last->problem;
}

void call_stack_add_gap(struct call_stack *stack, const struct gap *gap, uint64_t time)
{
	if (gap->extent == GAP_IN_TRACE) {
		call_stack_forget_resumption(stack);
		stack->is_stale = stack->has_run = stack->has_had_gap = true;
		stack->load = (struct stack_load){ 0 };
		stack->output->trace_gaps++;
	}
	if (stack->is_in_gap && continues(gap, &stack->gap))
		return;
	gap_totals_add(&stack->output->gaps, gap);
	stack->gap = *gap;
	stack->is_in_gap = true;
	const struct branch moment = { .time = time };
	call_stack_emit(stack, FLOW_GAP, &moment)->gap =
		flow_batch_keep_copy(stack->output->batch, gap, sizeof(*gap));
}
