/* Records that wait, unparsed, to be put in time order. */
#pragma once

#include "perfdata/record.h"

/* Zeroed means empty. */
struct held_records {
	struct timed_record *at;
	size_t count, capacity;
	/* So many at the start are known to be in order. */
	size_t sorted;
};

void held_records_deinit(struct held_records *held);

/* Returns room for `count` more, which the caller fills and counts. */
struct timed_record *held_records_reserve(struct held_records *held, size_t count);

/* Stable, and quick for records that come in long ordered runs, as those of each ring do. */
void held_records_sort(struct held_records *held);

/* Of sorted records: how many are no later than `time`. */
size_t held_records_count_until(const struct held_records *held, uint64_t time);
