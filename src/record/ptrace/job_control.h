/*
 * Makes ptflow and the command stop as one job.
 *
 * Ctrl-Z reaches both, but a tracee gets no signal while its tracer is stopped: its handler would
 * run only after `fg`. So ptflow holds its own stop signal back until the command has stopped.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct job_control {
	/* The stop signals that were not blocked or ignored already. */
	sigset_t held;
	/* When one was first seen pending, in microseconds of the monotonic clock; or 0. */
	int64_t pending_since;
	/* The signal with which the command has asked to stop itself, or 0. */
	int own_stop;
};

void job_control_init(struct job_control *control);
void job_control_deinit(struct job_control *control);
/* Holds nothing back any more: a pending stop signal takes effect. */
void job_control_release(const struct job_control *control);

/* For each signal that is delivered to the command. */
void job_control_note_signal(struct job_control *control, pid_t command, const siginfo_t *signal);
/*
 * Between rounds; returns when the job is continued. `is_idle` says that no thread has had a
 * stop in the last round, so that each has dealt with its signal.
 */
void job_control_follow(struct job_control *control, bool command_has_stopped, bool is_idle);
/* Drops a pending stop signal, and says whether there was one. */
bool job_control_discard(struct job_control *control);
