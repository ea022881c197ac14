/* Reads a function's prologue, to find its frame pointer where the register is not known. */
#pragma once

#include "record/sink/code/code_map.h"
#include "record/sink/observation.h"

/*
 * How far the prologue of the x86-64 function around `address`, which lies in `range`, moves the
 * stack pointer below the frame pointer. The body may move it further, as alloca does.
 */
bool prologue_frame_size(const struct code_range *range, const struct user_state *user,
			 uint64_t address, uint64_t *ret);

static inline bool rule_needs_frame_pointer(const struct unwind_rule *rule)
{
	return rule && rule->kind == UNWIND_CALL && rule->step_count &&
	       !rule->steps[0].expression && rule->steps[0].base == UNWIND_BP;
}
