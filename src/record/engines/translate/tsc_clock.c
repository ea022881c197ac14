#include "record/engines/translate/tsc_clock.h"

#include "base/clock.h"

#include <glib.h>
#include <x86intrin.h>

enum { TRIES = 8, BASELINE_NS = 1000000, SHIFT = 30 };

struct tsc_reading tsc_read(void)
{
	struct tsc_reading best = { 0 };
	uint64_t shortest = UINT64_MAX;
	for (int i = 0; i < TRIES; i++) {
		uint64_t before = __rdtsc(), ns = clock_now(), took = __rdtsc() - before;
		if (took < shortest)
			best = (struct tsc_reading){ before + took / 2, ns };
		shortest = MIN(shortest, took);
	}
	return best;
}

struct trace_clock tsc_calibrate(struct tsc_reading first)
{
	uint64_t passed = clock_now() - first.ns;
	if (passed < BASELINE_NS)
		g_usleep((BASELINE_NS - passed) / 1000);
	struct tsc_reading last = tsc_read();
	struct trace_clock clock = { .shift = SHIFT };
	clock.mult = (uint32_t)(((unsigned __int128)(last.ns - first.ns) << SHIFT) /
				MAX(last.tsc - first.tsc, 1));
	clock.zero = last.ns - trace_clock_to_ns(&clock, last.tsc);
	return clock;
}
