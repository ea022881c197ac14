/* A progress bar on standard error, for work that turns out to be long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	/* On the monotonic clock, in microseconds. */
	int64_t next_draw;
	bool is_drawn;
};

/*
 * False if there is no terminal, or the output may be going to it: directly, or through a pipe.
 * `output_path`, if not NULL, counts instead of the descriptor, and need not exist yet.
 */
bool progress_start(struct progress *ret, int output_fd, const char *output_path);
/* `context` is a struct progress. A `fraction` of 1 takes the bar away. */
void progress_update(double fraction, void *context);
