/*
 * One thread's open calls of the functions in --trigger 'FUNCTION>TIME', as breakpoints see them.
 * Nothing tells when a call is left by longjmp or an exception, so such a call is just forgotten.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* Deeper calls are not timed. */
enum { TIMED_CALLS_MAX = 64 };

struct timed_call {
	uint64_t function, return_address;
	/* Where the return address lies. */
	uint64_t slot;
	/* The call is slow if it returns at this time or later. */
	uint64_t deadline;
	const char *cause;
};

/* Starts zeroed. */
struct timed_calls {
	/* Outermost first. */
	struct timed_call open[TIMED_CALLS_MAX];
	unsigned count;
};

/* In both, the thread is stopped at `registers`. Here that is a function's first instruction. */
void timed_calls_enter(struct timed_calls *calls, pid_t tid,
		       const struct user_regs_struct *registers, uint64_t deadline,
		       const char *cause);
/* Closes the calls that have just returned. Returns the cause of a slow one, or NULL. */
const char *timed_calls_return(struct timed_calls *calls, pid_t tid,
			       const struct user_regs_struct *registers, uint64_t now);
/* Gives where the innermost call returns to, and the outermost if that differs; else 0. */
void timed_calls_list_returns(const struct timed_calls *calls, uint64_t ret[2]);
