#include "timeline/snapshot_overlap.h"

#include "decoder/segment.h"

#include <string.h>

enum { PSB_SIZE = 16, MAX_PADDING = 7, FIRST_WINDOW = 16 << 10 };

/* The last PSB at or after `from` that has its PSBEND, or `size`. */
static size_t last_whole_psb(const uint8_t *bytes, size_t from, size_t size)
{
	static const uint8_t psbend[] = { 0x02, 0x23 };
	size_t last = size;
	for (const uint8_t *end = bytes;;) {
		from += segment_find_start(bytes + from, size - from);
		if (end <= bytes + from)
			end = memmem(bytes + from, size - from, psbend, sizeof(psbend));
		if (!end)
			return last;
		last = from;
		from += PSB_SIZE;
	}
}

void snapshot_overlap_extend(GByteArray *tail, const uint8_t *bytes, size_t size)
{
	size_t psb = size;
	if (size > FIRST_WINDOW)
		psb = last_whole_psb(bytes, size - FIRST_WINDOW, size);
	if (size && psb == size)
		psb = last_whole_psb(bytes, 0, size);
	if (psb < size)
		g_byte_array_set_size(tail, 0);
	else if (tail->len)
		psb = 0;
	g_byte_array_append(tail, bytes + psb, (guint)(size - psb));
}

bool snapshot_overlap_find(const GByteArray *tail, const uint8_t *bytes, size_t size,
			   struct snapshot_overlap *ret)
{
	if (tail->len < PSB_SIZE)
		return false;
	size_t padding = 0;
	while (padding < MAX_PADDING && !tail->data[tail->len - 1 - padding])
		padding++;
	size_t length = tail->len - padding;
	const uint8_t *found = memmem(bytes, size, tail->data, length);
	if (found)
		*ret = (struct snapshot_overlap){ padding, (size_t)(found - bytes) + length };
	return found;
}

enum snapshot_restart snapshot_overlap_restart(const uint8_t *bytes, size_t size, uint64_t *tsc)
{
	enum { TSC_OPCODE = 0x19 };
	size_t first = 0;
	while (first < size && !bytes[first])
		first++;
	if (first == size)
		return RESTART_NONE;
	uint64_t packet = 0;
	if (size - first < sizeof(packet) || bytes[first] != TSC_OPCODE)
		return RESTART_UNTIMED;
	/* The packet has the low 56 bits. */
	memcpy(&packet, bytes + first, sizeof(packet));
	*tsc += (uint64_t)((int64_t)(packet - TSC_OPCODE - (*tsc << 8)) >> 8);
	return RESTART_TIMED;
}
