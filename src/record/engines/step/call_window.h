/* One call of a function, and when its thread has left it. That is judged by the stack pointer. */
#pragma once

#include "record/engines/step/code_lookup.h"
#include "record/sink/call_path.h"

#include <sys/user.h>

struct stack_range {
	uint64_t start, end;
};

enum { CALL_WINDOW_CALLERS = 128 };

struct call_window {
	/* At the function's first instruction. */
	uint64_t stack_pointer, return_address;
	uint64_t previous_ip, previous_stack_pointer;
	/* Return addresses; none unless they are all known. */
	uint64_t callers[CALL_WINDOW_CALLERS];
	size_t caller_count;
	/* While the thread runs another fiber: the stack pointer that it left. Otherwise 0. */
	uint64_t suspended_at;
	/* The stack pointer before a load whose jump is yet to come, or 0. */
	uint64_t loaded_from;
	/* Where the call goes on once Go has moved its stack, or 0. */
	uint64_t growth_return;
	/* A signal handler made the call, perhaps on an alternate stack. */
	bool is_in_handler;
	/* The mapping that holds the call's frame; empty until it is needed. */
	struct stack_range call_stack;
	/* The alternate stack of a handler that has interrupted the call; otherwise empty. */
	struct stack_range handler_stack;
};

/* These take the registers of a stopped thread: at the function's first instruction, */
void call_window_init(struct call_window *window, pid_t tid,
		      const struct user_regs_struct *registers, const struct call_path *path);
/* at a signal handler's first instruction, */
void call_window_enter_handler(struct call_window *window, pid_t tid,
			       const struct user_regs_struct *registers);
/* and before every instruction. */
bool call_window_is_left(struct call_window *window, struct code_lookup *lookup,
			 const struct tracee *tracee, const struct user_regs_struct *registers);
