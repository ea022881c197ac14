/*
 * Records in a child process, which a kill of ptflow or of its process group does not reach.
 *
 * When a tracer dies, the kernel leaves the trap flag, the debug registers and any int3 as they
 * are, and the next trap kills the program. The tracing process sees ptflow go, and detaches.
 * Until then ptflow stands in for it: it passes signals on, and stops when the child does.
 *
 * Threads under our seccomp filter cannot be detached, so for those it outlives ptflow.
 */
#pragma once

#include "record/core/command.h"
#include "record/session/record.h"

typedef bool tracing_process_work(void *context, struct record_result *ret, GError **error);

/*
 * Runs `work` in the child, and returns its results. The child stays for as long as the keeper that
 * `work` has left in `command` is needed. The caller must have one thread.
 */
bool tracing_process_run(struct signals *signals, const struct record_options *options,
			 struct command *command, tracing_process_work *work, void *context,
			 struct record_result *ret, GError **error);
/* For `work`, once it has forked the command, which belongs in ptflow's process group. */
void tracing_process_leave_job(void);
