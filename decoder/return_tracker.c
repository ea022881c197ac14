#include "decoder/return_tracker.h"

void return_tracker_seek(struct return_tracker *tracker, size_t index)
{
	tracker->next_entry = MIN(index + 1, tracker->rewrite->entries->len - 1);
	tracker->bits = rewrite_entry_at(tracker->rewrite, index)->bits;
}

static bool take_bit(struct return_tracker *tracker)
{
	bool has_bit =
		tracker->bits < rewrite_entry_at(tracker->rewrite, tracker->next_entry)->bits;

	tracker->bits += has_bit;
	return has_bit;
}

/* False where the branch turns tracing off instead. A rewrite ends in a mark, which stops this. */
static bool take_tip(struct return_tracker *tracker)
{
	bool has_tip = rewrite_entry_at(tracker->rewrite, tracker->next_entry)->is_running;

	tracker->next_entry += has_tip;
	return has_tip;
}

void return_tracker_pass_tip(struct return_tracker *tracker)
{
	(void)take_tip(tracker);
}

void return_tracker_pass_unusual(struct return_tracker *tracker, const struct site *last,
				 uint64_t target)
{
	if (target != last->address + last->instruction.size &&
	    target == rewrite_entry_at(tracker->rewrite, tracker->next_entry)->state.last_ip)
		(void)take_tip(tracker);
}

/* A return's TIP is never held back, so a return is compressed if any bit precedes the next TIP. */
static enum return_tracker_verdict take_return(struct return_tracker *tracker)
{
	bool has_call = tracker->returns.depth > 0;

	(void)return_stack_pop(&tracker->returns);
	if (!take_bit(tracker)) {
		tracker->shared_depth = 0;
		return take_tip(tracker) ? TRACKER_DIVERGES : TRACKER_AGREES;
	}
	if (!tracker->shared_depth)
		return has_call ? TRACKER_MISLED : TRACKER_EMPTY;
	tracker->shared_depth--;
	return TRACKER_AGREES;
}

enum return_tracker_verdict return_tracker_step(struct return_tracker *tracker,
						const struct site *last)
{
	struct instruction instruction = last->instruction;

	if (instruction.kind == INSTRUCTION_RETURN)
		return take_return(tracker);
	if (instruction.kind == INSTRUCTION_CONDITION)
		(void)take_bit(tracker);
	else if (instruction_needs_trace(instruction))
		(void)take_tip(tracker);
	if (instruction_pushes_return(instruction)) {
		return_stack_push(&tracker->returns, last->address + instruction.size);
		tracker->shared_depth += tracker->shared_depth < RETURN_STACK_DEPTH;
	}
	return TRACKER_AGREES;
}
