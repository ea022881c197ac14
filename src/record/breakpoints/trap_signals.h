/* Tells the signals that our breakpoints and steps cause from the program's own. */
#pragma once

#include "record/breakpoints/breakpoint_set.h"

/* It ends a step, or the entry into a signal handler of a thread that was told to step. */
bool trap_signal_is_step(const siginfo_t *signal);
bool trap_signal_is_int3(const siginfo_t *signal);
/* If the thread has run one of our int3, puts it and `registers` back before that. */
bool trap_signal_rewind(const struct breakpoint_thread *thread, const siginfo_t *signal,
			struct user_regs_struct *registers);
/* Whether a breakpoint, or with `is_stepping` a step, has queued a signal for a stopped thread. */
bool trap_signal_is_pending(pid_t tid, bool is_stepping);
