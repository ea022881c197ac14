/*
 * Tells which time slice a stretch of trace, from an enable to its stop, ran in. Its time is only
 * a lower bound: the kernel switches between related threads without a new timestamp, and a core
 * that wakes sends its own before the switch.
 */
#pragma once

#include "decoder/branch.h"
#include "timeline/schedule.h"

struct stretch {
	const struct branch *enable;
	/* Its last branch, or NULL if it has a timing packet inside. It then ran at `latest`. */
	const struct branch *last;
	/* It had started by then. */
	uint64_t latest;
};

struct witnesses {
	/* As they are at `now`, which lies in the slice in question. */
	const struct threads *threads;
	uint64_t now;
	/* An earlier stretch belongs to that slice. Few slices have none. */
	bool slice_has_run;
	/* NULL unless its unclaimed syscalls are all still to come in the trace. */
	struct sideband *syscalls;
};

enum placement { PLACEMENT_HERE, PLACEMENT_LATER, PLACEMENT_UNKNOWN };

/* Whether the stretch belongs to the slice at `index`, given that it belongs to no earlier one. */
enum placement placement_judge(const struct stretch *stretch, const GArray *slices, guint index,
			       const struct witnesses *witnesses);

/*
 * The slice whose code to decode with, which is chosen before the thread is: the first that can
 * have run `address`. `tick` is as in trace_setup. May be called from any thread.
 */
const struct time_slice *placement_find_code(const GArray *slices, uint64_t time, uint64_t tick,
					     uint64_t address);

/* Whether the two slices have the same code at `address`, or none. */
bool placement_shares_code(const struct time_slice *first, const struct time_slice *second,
			   uint64_t time, uint64_t address);
