/* Finds the frames of a thread's stack. docs/names-and-stacks.md says how. */
#pragma once

#include "record/sink/call_path.h"
#include "record/sink/code/code_map.h"
#include "record/sink/observation.h"

enum stack_walk_origin {
	/* In a syscall: the instruction pointer is just past the syscall instruction. */
	STACK_WALK_FROM_SYSCALL,
	/* Before any instruction, which the instruction pointer points at. */
	STACK_WALK_FROM_INSTRUCTION,
};

void stack_walk(const struct code_map *map, const struct user_state *user,
		enum stack_walk_origin origin, struct call_path *ret);
