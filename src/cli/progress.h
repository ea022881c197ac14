/* A progress bar on standard error, for work that turns out to be long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	/* On the monotonic clock, in microseconds. */
	int64_t next_draw;
	bool is_drawn;
};

/* False if there is no terminal, or the output may be going to it: directly, or through a pipe. */
bool progress_start(struct progress *ret, int output_fd);
/* `context` is a struct progress. A `fraction` of 1 takes the bar away. */
void progress_update(double fraction, void *context);
