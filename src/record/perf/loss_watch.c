#include "record/perf/loss_watch.h"

#include "perfdata/record_layouts.h"

/* More than any record but a sample takes. */
enum { RECORD_ROOM = 8 << 10 };

static const void *bytes_at(const struct data_ring *ring, uint64_t position)
{
	return ring->bytes + (position & (ring->size - 1));
}

uint64_t loss_watch_take(struct loss_watch *watch, const struct event_set *set, unsigned ring,
			 const struct perf_event_header *record)
{
	const struct data_ring *data = &set->rings[ring].data;
	if (record->type == PERF_RECORD_LOST)
		watch->announced += ((const struct lost_record *)record)->count;
	watch->position += record->size;
	uint64_t total = watch->announced;
	const struct perf_event_header *next = bytes_at(data, watch->position);
	if (watch->position == data_ring_head(data)) {
		/* Asking takes a syscall for each thread. */
		if (watch->position - watch->emptied_at + RECORD_ROOM > data->size / 2)
			total = MAX(total, event_set_lost(set, ring));
		watch->emptied_at = watch->position;
	} else if (next->type == PERF_RECORD_LOST) {
		total += *(const uint64_t *)bytes_at(
			data, watch->position + offsetof(struct lost_record, count));
	}
	uint64_t news = total - MIN(total, watch->known);
	watch->known += news;
	return news;
}
