/*
 * Records in a child process, which a kill of ptflow or of its process group does not reach.
 *
 * When a tracer dies, the kernel leaves the trap flag, the debug registers and any int3 as they
 * are, and the next trap kills the program. The sheltered process sees ptflow go, and detaches.
 * Until then ptflow stands in for it: it passes signals on, and stops when the child does.
 */
#pragma once

#include "record/record.h"
#include "record/signals.h"

typedef bool shelter_work(void *context, struct record_result *ret, GError **error);

/* Runs `work` in the child, and returns its results. The caller must have one thread. */
bool shelter_run(struct signals *signals, shelter_work *work, void *context,
		 struct record_result *ret, GError **error);
/* For `work`, once it has forked the command, which belongs in ptflow's process group. */
void shelter_leave_job(void);
/* The process that the user started: the caller, or the one that shelters it. */
pid_t shelter_front_pid(void);
