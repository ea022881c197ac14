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

size_t segment_find_last_stop(const uint8_t *bytes, size_t size, bool *ret_is_running)
{
	const struct trace_config untimed = { 0 };
	struct packet_reader reader;
	struct pt_packet packet;
	size_t stop = 0;

	*ret_is_running = false;
	packet_reader_init(&reader, bytes, size, 0,
			   &(struct packet_state){ .timing.config = &untimed });
	while (packet_reader_next(&reader, &packet) == 0) {
		if (packet.type == ppt_tip_pgd)
			stop = reader.offset;
		if (packet.type == ppt_tip_pgd || packet.type == ppt_ovf)
			*ret_is_running = false;
		else if (packet.type == ppt_tip_pge || packet.type == ppt_fup)
			*ret_is_running = true;
	}
	packet_reader_deinit(&reader);
	return stop;
}

uint64_t segment_start_time(const struct segment *segment, const struct trace_config *config)
{
	struct period period;

	period_open(segment, 0, config, &period);
	return timing_now(&period.header.state.timing);
}
