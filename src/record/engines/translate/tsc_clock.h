/* Measures the time stamp counter against CLOCK_MONOTONIC, which takes no privileges. */
#pragma once

#include "decoder/config.h"

struct tsc_reading {
	uint64_t tsc, ns;
};

struct tsc_reading tsc_read(void);
/* Waits until a millisecond has passed since `first`, which gives the rate to 1 part in 20,000. */
struct trace_clock tsc_calibrate(struct tsc_reading first);
