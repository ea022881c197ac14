/* Keeps a stopped thread's program from noticing that it is stepped. */
#pragma once

#include "record/ptrace/tracee.h"

/*
 * A step's SIGTRAP is forced on the thread: were it blocked, the kernel would unblock it and reset
 * its handler. So it is blocked only while the kernel or the program may look. Starts zeroed.
 */
struct trap_mask {
	/* The thread's own mask has been read since it last could change. */
	bool is_current;
	/* The program blocks SIGTRAP, and the thread does not. */
	bool is_lifted;
	/* A SIGTRAP was sent meanwhile, and must become pending. */
	bool holds_signal;
};

/* Before a step; and before a syscall, a signal's delivery or running free. */
void trap_mask_lift(struct trap_mask *mask, const struct tracee *tracee);
void trap_mask_restore(struct trap_mask *mask, const struct tracee *tracee);

/*
 * At every stop. From a popf on, the kernel takes the trap flag for the program's own, and would
 * leave it set when the thread runs free.
 */
void trap_flag_clear(const struct tracee *tracee, struct user_regs_struct *registers);
/* After a pushf, which has saved the trap flag. */
void trap_flag_clear_pushed(const struct tracee *tracee, uint64_t stack_pointer);
