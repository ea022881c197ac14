#include "decoder/segment.h"

#include "decoder/period.h"

#include <glib.h>
#include <string.h>

static const uint8_t psb[PSB_SIZE] = { 0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82,
				       0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82 };

/* A PSB covers one of the words that are tried, so few places need a closer look. */
static const uint8_t *find_psb(const uint8_t *bytes, size_t size)
{
	const uint64_t even = UINT64_C(0x8202820282028202), odd = UINT64_C(0x0282028202820282);
	uint64_t word;

	for (size_t at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		if (word != even && word != odd)
			continue;

		size_t from = at ? at - sizeof(word) : 0;
		const uint8_t *found =
			memmem(bytes + from, MIN(size, at + PSB_SIZE) - from, psb, PSB_SIZE);
		if (found)
			return found;
	}
	return NULL;
}

size_t segment_find_start(const uint8_t *bytes, size_t size)
{
	const uint8_t *found = find_psb(bytes, size);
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
