#include "record/engines/pt/pt_activity.h"

#include "decoder/segment.h"

#include <glib.h>
#include <intel-pt.h>

enum { PSB_SIZE = 16 };

struct stream {
	/* What has not been read yet; it starts with a packet if `is_in_step`. */
	GByteArray *rest;
	bool is_in_step;
	uint64_t next_offset;
};

struct pt_activity {
	bool has_seen_code;
	unsigned count;
	struct stream streams[];
};

struct pt_activity *pt_activity_create(unsigned ring_count)
{
	struct pt_activity *activity =
		g_malloc0(sizeof(*activity) + ring_count * sizeof(struct stream));
	activity->count = ring_count;
	for (unsigned i = 0; i < ring_count; i++)
		activity->streams[i].rest = g_byte_array_new();
	return activity;
}

void pt_activity_destroy(struct pt_activity *activity)
{
	for (unsigned i = 0; activity && i < activity->count; i++)
		g_byte_array_unref(activity->streams[i].rest);
	g_free(activity);
}

/* Reads from `*offset` and moves it on. Returns 0 at a packet with an address, or an error. */
static int find_code(const GByteArray *bytes, uint64_t *offset)
{
	struct pt_config config;
	pt_config_init(&config);
	config.begin = bytes->data;
	config.end = bytes->data + bytes->len;
	struct pt_packet_decoder *packets = pt_pkt_alloc_decoder(&config);
	if (!packets)
		return -pte_eos;
	struct pt_packet packet = { 0 };
	int status = pt_pkt_sync_set(packets, *offset);
	while (status >= 0 && packet.type != ppt_tip_pge && packet.type != ppt_fup)
		status = pt_pkt_next(packets, &packet, sizeof(packet));
	pt_pkt_get_offset(packets, offset);
	pt_pkt_free_decoder(packets);
	return MIN(status, 0);
}

static bool read_stream(struct stream *stream)
{
	GByteArray *rest = stream->rest;
	uint64_t offset = 0;
	while (offset < rest->len) {
		if (!stream->is_in_step) {
			offset += segment_find_start(rest->data + offset, rest->len - offset);
			stream->is_in_step = offset < rest->len;
		}
		if (!stream->is_in_step) {
			offset -= MIN(offset, PSB_SIZE - 1);
			break;
		}
		int status = find_code(rest, &offset);
		if (!status)
			return true;
		if (status == -pte_eos)
			break;
		stream->is_in_step = false;
		offset++;
	}
	g_byte_array_remove_range(rest, 0, (guint)offset);
	return false;
}

void pt_activity_add(void *context, unsigned ring, const struct aux_span *span)
{
	struct pt_activity *activity = context;
	struct stream *stream = &activity->streams[ring];
	if (activity->has_seen_code)
		return;
	if (span->offset != stream->next_offset) {
		g_byte_array_set_size(stream->rest, 0);
		stream->is_in_step = false;
	}
	stream->next_offset = span->offset + span->size;
	for (size_t i = 0; i < G_N_ELEMENTS(span->pieces); i++)
		g_byte_array_append(stream->rest, span->pieces[i].iov_base,
				    (guint)span->pieces[i].iov_len);
	activity->has_seen_code = read_stream(stream);
}

bool pt_activity_has_seen_code(const struct pt_activity *activity)
{
	return activity->has_seen_code;
}
