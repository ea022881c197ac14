/*
 * Decides when a recording ends. Of a command: when it and all its descendants have. Of another
 * target: when the command beside it has, or without one when the target has or a signal comes.
 * A time limit ends any of them, and so does the death of ptflow for a tracing process.
 *
 * A signal is the command's to deal with. It is passed on if the command did not get it too, and
 * recording goes on until the command ends, though no longer for its descendants. A repeated
 * signal ends the recording at once, and whatever still runs is left running.
 */
#pragma once

#include "record/core/command.h"
#include "record/core/job_control.h"
#include "record/core/messages.h"
#include "record/ptrace/traced_job.h"

/* Times are in microseconds of the monotonic clock. */
struct lifetime {
	/* NULL if there is none. */
	struct command *command;
	/* If not, it only sets how long another target is recorded. */
	bool command_is_target;
	const struct signals *signals;
	const struct witness *witness;
	struct job_control job_control;
	/* Or 0. */
	int64_t deadline;
	bool timed_out;
	/* The latest signal, or 0, and when it came. */
	int signal;
	int64_t signal_time;
	/* That signal, while it may have yet to be passed on; else its number is 0. */
	struct signals_request undelivered;
	bool insisted;
	int64_t command_end_time;
	bool told_of_signal, told_of_descendants;
	/* The job of the command's keeper, from the first pause on. */
	struct traced_job kept;
};

/* Deals with pending signals and the command's stops and exit. Hints for the user go to `messages`.
 */
bool lifetime_is_over(struct lifetime *lifetime, bool tasks_remain,
		      const struct messages *messages);
/* `wanted_ms`, or less if the deadline or a signal's delivery comes first. */
int lifetime_wait_ms(const struct lifetime *lifetime, int wanted_ms);
/* Sends the command SIGTERM, and gives it a moment. Returns whether it has ended. */
bool lifetime_end_command(struct lifetime *lifetime);
/* Once the engine has finished: waits for a signal or the command's end, and serves its keeper. */
void lifetime_pause(struct lifetime *lifetime, int most_ms);
