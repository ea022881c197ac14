/*
 * Makes ptflow and the command stop as one job, whatever the engine.
 *
 * Ctrl-Z reaches both, but the command may handle it and run on, and a tracee gets no signal while
 * its tracer is stopped. So ptflow holds its own stop signal back until the command has stopped.
 * A shell sees only ptflow, so in a shell's job any other stop of the command stops ptflow too.
 */
#pragma once

#include "record/core/command.h"
#include "record/core/witness.h"

#include <stdint.h>

struct job_control {
	/* The stop signals that were not blocked or ignored already. */
	sigset_t held;
	/* Since when a stop has been due, in microseconds of the monotonic clock; or 0. */
	int64_t due_since;
	bool has_seen_end;
};

void job_control_init(struct job_control *control);
void job_control_deinit(struct job_control *control);

/* Between rounds; returns when the job is continued. Does nothing if no signal is held. */
void job_control_follow(struct job_control *control, const struct command *command,
			const struct witness *witness);
/* Drops a pending stop signal, and says whether there was one. */
bool job_control_discard(struct job_control *control);
/* Stops this process with that signal, or if it is ignored with SIGSTOP, until it is continued. */
void job_control_stop_as(int number);
