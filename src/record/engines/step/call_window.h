/* One call of a function, and when its thread has left it. That is judged by the stack pointer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct stack_range {
	uint64_t start, end;
};

struct call_window {
	/* At the function's first instruction. */
	uint64_t stack_pointer, return_address;
	uint64_t previous_ip;
	/* A signal handler made the call, perhaps on an alternate stack. */
	bool is_in_handler;
	/* The mapping that holds the call's frame; empty until it is needed. */
	struct stack_range call_stack;
	/* The alternate stack of a handler that has interrupted the call; otherwise empty. */
	struct stack_range handler_stack;
};

/* These take the registers of a stopped thread: at the function's first instruction, */
void call_window_init(struct call_window *window, pid_t tid,
		      const struct user_regs_struct *registers, bool is_in_handler);
/* at a signal handler's first instruction, */
void call_window_enter_handler(struct call_window *window, pid_t tid,
			       const struct user_regs_struct *registers);
/* and before every instruction. */
bool call_window_is_left(struct call_window *window, pid_t tid,
			 const struct user_regs_struct *registers);
