#include "timeline/live_cutter.h"

enum { PSB_SIZE = 16 };

struct live_cutter {
	GByteArray *bytes;
	uint64_t reference;
	/* Where the unfinished period starts; how much of it was searched, and handed out. */
	size_t start, searched, cut;
	bool is_running;
};

struct live_cutter *live_cutter_create(void)
{
	struct live_cutter *cutter = g_new0(struct live_cutter, 1);
	cutter->bytes = g_byte_array_new();
	return cutter;
}

void live_cutter_destroy(struct live_cutter *cutter)
{
	if (!cutter)
		return;
	g_byte_array_unref(cutter->bytes);
	g_free(cutter);
}

void live_cutter_add_chunk(struct live_cutter *cutter, const struct perfdata_chunk *chunk)
{
	if (cutter->start > cutter->bytes->len / 2) {
		g_byte_array_remove_range(cutter->bytes, 0, (guint)cutter->start);
		cutter->start = 0;
	}
	/* Its padding reads as PAD packets. */
	g_byte_array_append(cutter->bytes, chunk->bytes, (guint)chunk->size);
	cutter->reference = chunk->reference;
}

bool live_cutter_next(struct live_cutter *cutter, bool is_final, struct live_cut *ret)
{
	size_t rest = cutter->bytes->len - cutter->start;
	if (!rest || (rest == cutter->searched && !is_final))
		return false;
	const uint8_t *bytes = cutter->bytes->data + cutter->start;
	size_t skip = MIN(rest, PSB_SIZE);
	size_t size = skip + segment_find_start(bytes + skip, rest - skip);
	*ret = (struct live_cut){
		.segment = { bytes, size, MIN(rest - size, SEGMENT_LOOKAHEAD), cutter->reference },
		.is_partial = size == rest && !is_final,
	};
	if (!ret->is_partial) {
		cutter->start += size;
		cutter->searched = cutter->cut = 0;
		cutter->is_running = false;
		return true;
	}
	size_t earlier = cutter->cut;
	cutter->searched = rest;
	ret->segment.size = cutter->cut = segment_find_last_stop(bytes, rest, &cutter->is_running);
	return cutter->cut > earlier;
}

bool live_cutter_is_running(const struct live_cutter *cutter)
{
	return cutter->is_running;
}
