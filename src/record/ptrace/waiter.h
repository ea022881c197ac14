/*
 * Collects the wait statuses of tracees and children, fairly and with a deadline.
 *
 * waitpid(-1) always prefers the same threads, and walks the list of all of them. So statuses are
 * served in passes, and among many threads those that ran last are asked by id.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct wait_report {
	pid_t tid;
	int status;
};

enum waiter_outcome { WAITER_REPORT, WAITER_TIMEOUT, WAITER_NOBODY_LEFT };

/* Takes SIGRTMIN, in the calling thread, to end a wait. */
struct waiter *waiter_create(GError **error);
void waiter_destroy(struct waiter *waiter);

/* With a deadline that has passed, blocking syscalls fail with EINTR; 0 takes it away. */
void waiter_set_deadline(struct waiter *waiter, uint64_t deadline);
/* `thread_count` is how many may report. */
enum waiter_outcome waiter_next(struct waiter *waiter, unsigned thread_count,
				struct wait_report *ret);
/*
 * From any thread: with `is_new`, ends the present or the next wait as its deadline would. Returns
 * whether a wait may have missed that, so that it must be called again shortly.
 */
bool waiter_wake(struct waiter *waiter, bool is_new);
/* Has a report served again. */
void waiter_put_back(struct waiter *waiter, struct wait_report report);
/* Whether a report of this thread has been collected and not yet served. */
bool waiter_holds(const struct waiter *waiter, pid_t tid);
