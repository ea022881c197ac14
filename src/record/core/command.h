/* The traced command: forked and held, so that events can be opened on it before it calls exec. */
#pragma once

#include "record/core/options.h"
#include "record/core/signals.h"

#include <linux/seccomp.h>

/* Without it, kernels before 5.16 slow a filtered program down with guards against speculation. */
#define COMMAND_FILTER_FLAGS SECCOMP_FILTER_FLAG_SPEC_ALLOW

/* How far job control has stopped a command. */
struct command_stop {
	/* What has stopped one of its threads, or 0; and whether all have stopped. */
	int signal;
	bool is_whole;
	/* Some traced thread of the job may have yet to deal with its signal. */
	bool is_busy;
};

struct command {
	const char *name;
	pid_t pid;
	/* Carries the go-ahead to the child, and the cause of a failure back. -1 afterwards. */
	int channel;
	bool is_released;
	/* Of struct sock_filter: a seccomp filter that it takes on when released, or NULL. Owned.
	 */
	GArray *filter;
	/* The tracer that must serve that filter's stops, even after the recording; or NULL. */
	struct tracer *keeper;
	/* A tracer collects its statuses, and fills in the three fields below. */
	bool is_watched;
	bool ended;
	int wait_status;
	struct command_stop stop;
};

/* The child gets the signal state that `signals` saved. Borrows the options' command. */
bool command_init(struct command *command, const struct record_options *options,
		  const struct signals *signals, GError **error);
/* A command that is still held is dismissed. One that was started runs on. */
void command_deinit(struct command *command);

/* Lets it go on to its exec, and returns at once. */
bool command_release(struct command *command, GError **error);
/* Releases it if need be. Returns once exec has succeeded or failed. */
bool command_start(struct command *command, GError **error);
/* Collects the exit status if there is one, without blocking. */
bool command_has_ended(struct command *command);
struct command_stop command_find_stop(const struct command *command);
