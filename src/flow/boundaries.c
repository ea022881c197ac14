#include "flow/boundaries.h"

static void stop(struct call_stack *stack, uint64_t resume_address, uint8_t restart_size)
{
	stack->resume_address = resume_address;
	stack->restart_size = restart_size;
	stack->switches_lost_at_stop = stack->output->switches_lost;
}

static void start(struct call_stack *stack, const struct branch *branch)
{
	uint64_t expected =
		stack->interrupted_address ? stack->interrupted_address : stack->resume_address;
	bool goes_on =
		branch->to == stack->resume_address || expected - branch->to <= stack->restart_size;
	if (branch->to != stack->resume_address)
		stack->interrupted_address = 0;
	if (!expected || goes_on)
		return;

	if (stack->switches_lost_at_stop != stack->output->switches_lost) {
		const struct gap gap = { .reason = GAP_LOST, .extent = GAP_IN_TRACE };
		call_stack_add_gap(stack, &gap, branch->time);
	} else if (branch->flags & BRANCH_TO_ENTRY) {
		struct frame *frame = call_stack_open(stack, branch, FRAME_SIGNAL);
		frame->return_address = expected;
		frame->is_signal = true;
	}
}

void call_stack_cross_boundary(struct call_stack *stack, const struct branch *branch)
{
	stack->instructions += branch->instructions;
	if (stack->output->wants_raw && branch->kind != BRANCH_SYNC) {
		struct flow_event *event = call_stack_emit(stack, FLOW_RAW_BRANCH, branch);
		event->kind = branch->kind;
		event->branch_detail = branch->detail;
	}
	switch (branch->kind) {
	case BRANCH_ENABLE:
		start(stack, branch);
		stack->resume_address = 0;
		break;
	case BRANCH_SYSCALL:
		stop(stack, branch->from + branch->size, branch->size);
		break;
	case BRANCH_INTERRUPT:
		stop(stack, branch->from, 0);
		break;
	case BRANCH_DISABLE:
		stop(stack, branch->detail == BRANCH_EXIT_TRAP ? branch->from + branch->size : 0,
		     0);
		break;
	default:
		stack->resume_address = 0;
		break;
	}
}

static bool continues(const struct gap *gap, const struct gap *last)
{
	return gap->extent == GAP_IN_TRACE && last->extent == GAP_IN_TRACE &&
	       gap->reason == last->reason && gap->problem == last->problem;
}

void call_stack_add_gap(struct call_stack *stack, const struct gap *gap, uint64_t time)
{
	if (gap->extent == GAP_IN_TRACE) {
		stack->resume_address = stack->interrupted_address = 0;
		stack->doubtful_depth = stack->depth;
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
