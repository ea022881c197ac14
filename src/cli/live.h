/*
 * Prints a recording while it is written, from a thread of the process that the user started. The
 * recorder may be in a tracing process, and then shares only the feed with it.
 */
#pragma once

#include "cli/display.h"
#include "record/core/options.h"

#include <pthread.h>

struct live {
	const struct display *display;
	int fd;
	int niceness;
	pid_t front;
	struct perfdata_feed *feed;
	pthread_t thread;
	bool is_due, has_thread;
	/* If not, nothing has been read, and it can all be printed at the end. */
	bool has_printed;
	GError *error;
};

/*
 * Sets the callbacks and context of `options`. Borrows `display` and the options' output_fd. To be
 * called before the recorder raises its priority.
 */
void live_init(struct live *live, const struct display *display, struct record_options *options);

/* Waits for the rest to be printed, if printing has started. */
bool live_finish(struct live *live, GError **error);
