/* The registers and stack of a thread that runs in user space, from one timer interrupt. */
#pragma once

#include "record/sink/observation.h"

#include <sys/types.h>

/*
 * Returns the block that `ret` points into, for the caller to free. NULL if no sample came by
 * `deadline`, a time of g_get_monotonic_time.
 */
void *running_sample_take(pid_t tid, int64_t deadline, struct user_state *ret);
