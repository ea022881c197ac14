#include "decoder/shadow.h"

void shadow_seek(struct shadow *shadow, size_t index)
{
	shadow->next_entry = MIN(index + 1, shadow->script->entries->len - 1);
	shadow->bits = script_entry_at(shadow->script, index)->bits;
}

static bool take_bit(struct shadow *shadow)
{
	bool has_bit = shadow->bits < script_entry_at(shadow->script, shadow->next_entry)->bits;

	shadow->bits += has_bit;
	return has_bit;
}

/* False where the branch turns tracing off instead. A script ends in a mark, which stops this. */
static bool take_tip(struct shadow *shadow)
{
	bool has_tip = script_entry_at(shadow->script, shadow->next_entry)->is_running;

	shadow->next_entry += has_tip;
	return has_tip;
}

void shadow_pass_tip(struct shadow *shadow)
{
	(void)take_tip(shadow);
}

void shadow_pass_unusual(struct shadow *shadow, const struct site *last, uint64_t target)
{
	if (target != last->address + last->instruction.size &&
	    target == script_entry_at(shadow->script, shadow->next_entry)->state.last_ip)
		(void)take_tip(shadow);
}

/* A return's TIP is never held back, so a return is compressed if any bit precedes the next TIP. */
static enum shadow_verdict take_return(struct shadow *shadow)
{
	bool has_call = shadow->returns.depth > 0;

	(void)return_stack_pop(&shadow->returns);
	if (!take_bit(shadow)) {
		shadow->shared_depth = 0;
		return take_tip(shadow) ? SHADOW_DIVERGES : SHADOW_AGREES;
	}
	if (!shadow->shared_depth)
		return has_call ? SHADOW_MISLED : SHADOW_EMPTY;
	shadow->shared_depth--;
	return SHADOW_AGREES;
}

enum shadow_verdict shadow_step(struct shadow *shadow, const struct site *last)
{
	struct instruction instruction = last->instruction;

	if (instruction.kind == INSTRUCTION_RETURN)
		return take_return(shadow);
	if (instruction.kind == INSTRUCTION_CONDITION)
		(void)take_bit(shadow);
	else if (instruction_needs_trace(instruction))
		(void)take_tip(shadow);
	if (instruction_pushes_return(instruction)) {
		return_stack_push(&shadow->returns, last->address + instruction.size);
		shadow->shared_depth += shadow->shared_depth < RETURN_STACK_DEPTH;
	}
	return SHADOW_AGREES;
}
