/*
 * The vDSO reads the clock again whenever a timer tick came while it did. A stepped thread can be
 * too slow ever to fit between two ticks, and then has to run free to the end of that call.
 */
#pragma once

#include "record/engines/step/fetch.h"

/* One thread's. Starts zeroed. */
struct clock_watch {
	/* Of the call into the vDSO that is under way; 0 if there is none, or it is unknown. */
	uint64_t return_address;
	unsigned readings;
};

/* Before each step. Returns the address to run free to, or 0 to go on stepping. */
uint64_t clock_watch_follow(struct clock_watch *watch, const struct tracee *tracee,
			    const struct fetched *previous, const struct fetched *next,
			    uint64_t stack_pointer);
