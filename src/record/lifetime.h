/*
 * Decides when a recording ends: normally, when the command and all its descendants have.
 *
 * A signal is the command's to deal with. It is passed on if the command did not get it too, and
 * recording goes on until the command ends, though no longer for its descendants. A repeated
 * signal ends the recording at once, and whatever still runs is left running.
 */
#pragma once

#include "record/command.h"
#include "record/intake.h"

struct lifetime {
	struct command *command;
	const struct signals *signals;
	/* The latest signal, or 0, and when it came, in microseconds of the monotonic clock. */
	int signal;
	int64_t signal_time;
	bool insisted;
	int64_t command_end_time;
	bool told_of_signal, told_of_descendants;
};

/* Deals with pending signals and the command's exit. Hints for the user go to `intake`. */
bool lifetime_is_over(struct lifetime *lifetime, bool tasks_remain, const struct intake *intake);
