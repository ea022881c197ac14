#include "decoder/segment.h"

#include "decoder/period.h"

#include <string.h>

size_t segment_find_start(const uint8_t *bytes, size_t size)
{
	static const uint8_t psb[PSB_SIZE] = { 0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82,
					       0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82 };

	const uint8_t *found = size < PSB_SIZE ? NULL : memmem(bytes, size, psb, PSB_SIZE);
	if (!found)
		return size;

	/* The payload of the packet before may end like a PSB, so take the end of the run. */
	size_t start = (size_t)(found - bytes);
	while (size - start >= PSB_SIZE + 2 && !memcmp(bytes + start + PSB_SIZE, psb, 2))
		start += 2;
	return start;
}

uint64_t segment_start_time(const struct segment *segment, const struct trace_config *config)
{
	struct period period;

	period_open(segment, 0, config, &period);
	return timing_now(&period.header.state.timing);
}
