#include "runtime/regions.h"

#include "runtime/process.h"
#include "runtime/ring.h"

/* The position of the first region that ends after `address`. They lie in order. */
static uint32_t position_of(uint64_t address)
{
	uint32_t low = 0, high = process()->region_count;
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (process()->regions[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void insert(uint32_t position, struct code_region region)
{
	struct code_region *regions = process()->regions;
	for (uint32_t i = process()->region_count++; i > position; i--)
		*(volatile struct code_region *)&regions[i] = regions[i - 1];
	regions[position] = region;
}

struct code_region regions_find(struct runtime_thread *thread, uint64_t address)
{
	const struct code_region *regions = process()->regions;
	uint32_t position = position_of(address);
	bool has_next = position < process()->region_count;
	if (has_next && regions[position].start <= address)
		return regions[position];

	thread->region = (struct code_region){ address, address, REGION_UNREADABLE };
	ring_request(thread, REQUEST_REGION);
	struct code_region region = thread->region;
	if (region.kind < REGION_FILE)
		return region;
	region.start = MAX(region.start, position ? regions[position - 1].end : 0);
	region.end = MIN(region.end, has_next ? regions[position].start : UINT64_MAX);
	insert(position, region);
	return region;
}

bool regions_overlap(uint64_t start, uint64_t end)
{
	uint32_t position = position_of(start);
	return position < process()->region_count && process()->regions[position].start < end;
}

bool regions_are_changeable(uint64_t start, uint64_t end)
{
	uint32_t position = position_of(start);
	const struct code_region *region = &process()->regions[position];
	return position < process()->region_count && region->kind == REGION_CHANGEABLE &&
	       region->start <= start && end <= region->end;
}

unsigned regions_forget(uint64_t start, uint64_t end)
{
	struct code_region *regions = process()->regions;
	uint32_t first = position_of(start), last = first;
	unsigned kinds = 0;
	for (; start < end && last < process()->region_count && regions[last].start < end; last++)
		kinds |= 1U << regions[last].kind;
	if (!kinds)
		return 0;
	struct code_region before = regions[first], after = regions[last - 1];
	before.end = start;
	after.start = end;
	memcpy(&regions[first], &regions[last],
	       (process()->region_count - last) * sizeof(*regions));
	process()->region_count -= last - first;
	if (after.start < after.end)
		insert(first, after);
	if (before.start < before.end)
		insert(first, before);
	return kinds;
}
