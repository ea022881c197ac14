/* How long the calls of one row took, in at most 8 KB however many there are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct slowest_call {
	uint64_t duration, start_time;
	int32_t tid;
	/* One of its ends was not seen, so it took at least that long. */
	bool is_partial;
};

/* Zeroed means empty. Calls that took no measurable time need not be added. */
struct spread {
	/* Counts of finished calls, for the buckets from `first` on. */
	uint64_t *buckets;
	uint32_t first, length;
	uint64_t least, most;
	/* Calls that were not seen whole, and so are in no percentile. */
	uint64_t unmeasured;
	struct slowest_call slowest;
};

void spread_add(struct spread *spread, const struct slowest_call *call);
/* The nearest rank among `measured` calls, to within 1/32. Those not added count as 0. */
uint64_t spread_percentile(const struct spread *spread, uint64_t measured, unsigned percent);
void spread_deinit(struct spread *spread);
