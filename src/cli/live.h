/* Prints a recording from a thread of its own while it is written, so that output never slows it.
 */
#pragma once

#include "cli/display.h"

#include <pthread.h>
#include <stdatomic.h>

struct live {
	const struct display *display;
	int fd;
	int niceness;
	struct perfdata_feed *feed;
	struct perfdata_file *file; /* NULL unless printing has started */
	pthread_t thread;
	atomic_bool has_ended;
	GError *error;
};

/* Borrows both. To be called before the recorder raises its priority. */
struct live live_prepare(const struct display *display, int recording_fd);

/* For record_options.progress, with a struct live as the context. */
bool live_progress(uint64_t file_bytes, void *context);

/* Waits for the rest to be printed, if printing has started. */
bool live_finish(struct live *live, GError **error);
