/*
 * The heads are read twice. All that led to a record from the first reading was in some ring by
 * the second, so merging the second reading until the first is used up keeps causes before their
 * effects, such as a mapping before the first syscall from it on another CPU.
 */
#include "record/perf/ring_merge.h"

#include "perfdata/record_layouts.h"
#include "perfdata/writer_records.h"

struct source {
	struct data_ring *ring;
	struct data_ring_cursor cursor;
	uint64_t first_head;
	/* Of the record at the cursor. */
	uint64_t time;
};

struct ring_merge {
	struct source *sources;
	unsigned count;
	/* The sources that have a record, with the earliest first. */
	struct source **heap;
	unsigned heap_size;
	union data_ring_spare spare;
};

struct ring_merge *ring_merge_create(struct data_ring *const *rings, unsigned count)
{
	struct ring_merge *merge = g_new(struct ring_merge, 1);
	merge->sources = g_new0(struct source, count);
	merge->count = count;
	merge->heap = g_new(struct source *, count);
	for (unsigned i = 0; i < count; i++)
		merge->sources[i].ring = rings[i];
	return merge;
}

void ring_merge_destroy(struct ring_merge *merge)
{
	if (!merge)
		return;
	g_free(merge->sources);
	g_free(merge->heap);
	g_free(merge);
}

static void read_time(struct source *source)
{
	const struct perf_event_header *header = data_ring_peek(&source->cursor, 0);
	const size_t trailer = sizeof(struct perfdata_writer_trailer);
	if (header->size < sizeof(*header) + trailer)
		return;
	size_t offset = offsetof(struct ring_sample, time);
	if (header->type != PERF_RECORD_SAMPLE)
		offset = header->size - trailer + offsetof(struct perfdata_writer_trailer, time);
	source->time = *(const uint64_t *)data_ring_peek(&source->cursor, offset);
}

static void sift_down(struct ring_merge *merge, unsigned at)
{
	struct source **heap = merge->heap;
	for (unsigned child = 2 * at + 1; child < merge->heap_size; child = 2 * at + 1) {
		if (child + 1 < merge->heap_size && heap[child + 1]->time < heap[child]->time)
			child++;
		if (heap[at]->time <= heap[child]->time)
			return;
		struct source *parent = heap[at];
		heap[at] = heap[child];
		heap[child] = parent;
		at = child;
	}
}

/* Returns how many sources have records from the first reading, or -1. */
static int begin_pass(struct ring_merge *merge)
{
	for (unsigned i = 0; i < merge->count; i++)
		merge->sources[i].first_head = data_ring_head(merge->sources[i].ring);
	int due = 0;
	merge->heap_size = 0;
	for (unsigned i = 0; i < merge->count; i++) {
		struct source *source = &merge->sources[i];
		if (!data_ring_open_cursor(source->ring, &source->cursor))
			return -1;
		due += source->cursor.tail != source->first_head;
		if (source->cursor.tail == source->cursor.head)
			continue;
		read_time(source);
		merge->heap[merge->heap_size++] = source;
	}
	for (unsigned i = merge->heap_size / 2; i-- > 0;)
		sift_down(merge, i);
	return due;
}

bool ring_merge_drain(struct ring_merge *merge, ring_merge_callback *callback, void *context)
{
	int due = begin_pass(merge);
	while (due > 0 && merge->heap_size) {
		struct source *source = merge->heap[0];
		const struct perf_event_header *record =
			data_ring_current(&source->cursor, &merge->spare);
		if (!record)
			return false;
		callback(record, source->time, (unsigned)(source - merge->sources), context);
		data_ring_advance(&source->cursor, record->size);
		due -= source->cursor.tail == source->first_head;
		if (source->cursor.tail == source->cursor.head)
			merge->heap[0] = merge->heap[--merge->heap_size];
		else
			read_time(source);
		sift_down(merge, 0);
	}
	for (unsigned i = 0; i < merge->heap_size; i++)
		data_ring_release(&merge->heap[i]->cursor);
	return due == 0;
}
