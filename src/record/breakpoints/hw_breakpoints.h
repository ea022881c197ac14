/*
 * One thread's hardware breakpoints, which write nothing to the program's memory.
 *
 * perf's breakpoint events come first, because they vanish with the tracer. They report with
 * SIGSTOP, which a thread can neither block nor handle. Where they are denied, ptrace sets the
 * debug registers; those outlive a tracer that is killed, and their next SIGTRAP ends the program.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The fourth debug register is the stepper's, so a set never takes it with ptrace. */
enum { BREAKPOINTS_MAX = 4, BREAKPOINTS_BESIDE_STEPPER = 3 };

/* Starts zeroed. */
struct hw_breakpoints {
	uint64_t addresses[BREAKPOINTS_MAX];
	unsigned count;
	/* Without `uses_ptrace`, an event for each address. */
	int events[BREAKPOINTS_MAX];
	bool uses_ptrace, is_paused;
};

/*
 * Replaces the set. On failure it is as empty as it could be made. With ptrace, these all need
 * the thread to be stopped, and fail with ESRCH if it is not.
 */
bool hw_breakpoints_set(struct hw_breakpoints *set, pid_t tid, const uint64_t *addresses,
			unsigned count);
void hw_breakpoints_pause(struct hw_breakpoints *set, pid_t tid, bool is_paused);
/* After the thread's exec or end, which clear its registers. */
void hw_breakpoints_forget(struct hw_breakpoints *set);

/* Sets the fourth register, or with 0 disables it. */
bool hw_breakpoints_set_for_stepper(pid_t tid, uint64_t address);
/* All four. Safe in a signal handler. */
void hw_breakpoints_disable_registers(pid_t tid);

/* Whether a breakpoint, perhaps of an earlier set, caused this signal. */
bool hw_breakpoints_sent(const siginfo_t *signal);
