#include "decoder/period.h"

#include <glib.h>

/* Erratum BDM70: a PSB+ just before TIP.PGE may hold a FUP although tracing is still off. */
static bool enable_follows(struct packet_reader *reader)
{
	struct pt_packet packet;

	while (packet_reader_next(reader, &packet) == 0) {
		if (!packet_is_aside(&packet) && packet.type != ppt_mode)
			return packet.type == ppt_tip_pge;
	}
	return false;
}

static bool read_status(struct packet_reader *reader, struct period_header *header)
{
	struct pt_packet packet;

	if (packet_reader_next(reader, &packet) < 0 || packet.type != ppt_psb)
		return false;
	for (;;) {
		int status = packet_reader_next(reader, &packet);

		if (status < 0) {
			header->is_cut_short = status == -pte_eos;
			return false;
		}
		if (packet.type == ppt_psbend)
			return true;
		if (packet.type == ppt_ovf) {
			/* It takes the place of PSBEND, and is left for the body. */
			reader->offset -= packet.size;
			return true;
		}
		if (packet.type == ppt_fup) {
			header->is_running = true;
			header->ip = packet.payload.ip.ip;
		} else if (!packet_is_aside(&packet) && packet.type != ppt_mode) {
			return false;
		}
	}
}

static struct period_header read_header(const uint8_t *bytes, size_t size,
					const struct packet_state *initial)
{
	struct period_header header = { 0 };
	struct packet_reader reader;

	packet_reader_init(&reader, bytes, size, 0, initial);
	header.is_valid = read_status(&reader, &header);
	header.size = reader.offset;
	header.state = reader.state;
	if (!header.is_valid || enable_follows(&reader))
		header.is_running = false;
	packet_reader_deinit(&reader);
	return header;
}

void period_open(const struct segment *segment, size_t offset, const struct trace_config *config,
		 struct period *ret)
{
	const struct packet_state initial = {
		.timing = { .config = config, .reference_tsc = segment->reference_tsc },
		.mode = ptem_64bit,
	};
	const uint8_t *bytes = segment->bytes + offset;
	size_t rest = segment->size - offset;
	size_t skip = MIN(rest, (size_t)PSB_SIZE);
	/* A run of bytes like a PSB's may reach across the segment's end, where the real one is. */
	size_t found = segment_find_start(bytes + skip, rest + segment->lookahead - skip);
	size_t size = MIN(skip + found, rest);
	size_t following = MIN(rest - size + segment->lookahead, (size_t)SEGMENT_LOOKAHEAD);

	*ret = (struct period){
		.bytes = bytes,
		.size = size,
		.header = read_header(bytes, size, &initial),
		.is_last = following == 0,
		.next = read_header(bytes + size, following, &initial),
	};
}
