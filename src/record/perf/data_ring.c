#include "record/perf/data_ring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Space is given back this often, so that a long pass does not starve the kernel. */
enum { RELEASE_BYTES = 64 << 10, CLOCK_ATTEMPTS = 10000 };

bool data_ring_map(struct data_ring *ring, int fd, size_t size)
{
	size_t page_size = (size_t)getpagesize();
	void *base = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return false;
	*ring = (struct data_ring){ base, (const uint8_t *)base + page_size, size };
	return true;
}

void data_ring_unmap(struct data_ring *ring)
{
	if (ring->page)
		munmap(ring->page, (size_t)getpagesize() + ring->size);
	*ring = (struct data_ring){ 0 };
}

uint64_t data_ring_head(const struct data_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

bool data_ring_open_cursor(struct data_ring *ring, struct data_ring_cursor *ret)
{
	uint64_t tail = ring->page->data_tail;
	*ret = (struct data_ring_cursor){ ring, tail, data_ring_head(ring), tail };
	return ret->head - tail <= ring->size;
}

const struct perf_event_header *data_ring_current(const struct data_ring_cursor *cursor,
						  union data_ring_spare *spare)
{
	const struct data_ring *ring = cursor->ring;
	const struct perf_event_header *record = data_ring_peek(cursor, 0);
	size_t size = record->size;
	if (size < sizeof(*record) || size % 8 || size > cursor->head - cursor->tail)
		return NULL;
	size_t room = ring->size - (cursor->tail & (ring->size - 1));
	if (size <= room || ring->overhang)
		return record;
	memcpy(spare, record, room);
	memcpy((uint8_t *)spare + room, ring->bytes, size - room);
	return &spare->header;
}

void data_ring_release(struct data_ring_cursor *cursor)
{
	__atomic_store_n(&cursor->ring->page->data_tail, cursor->tail, __ATOMIC_SEQ_CST);
	cursor->released = cursor->tail;
}

void data_ring_advance(struct data_ring_cursor *cursor, size_t size)
{
	cursor->tail += size;
	if (cursor->tail == cursor->head || cursor->tail - cursor->released >= RELEASE_BYTES)
		data_ring_release(cursor);
}

bool data_ring_drain(struct data_ring *ring, data_ring_callback *callback, void *context)
{
	struct data_ring_cursor cursor;
	if (!data_ring_open_cursor(ring, &cursor))
		return false;
	union data_ring_spare spare;
	while (cursor.tail != cursor.head) {
		const struct perf_event_header *record = data_ring_current(&cursor, &spare);
		if (!record)
			return false;
		callback(record, context);
		data_ring_advance(&cursor, record->size);
	}
	return true;
}

struct data_ring_clock data_ring_read_clock(const struct data_ring *ring)
{
	const struct perf_event_mmap_page *page = ring->page;
	for (int i = 0; i < CLOCK_ATTEMPTS; i++) {
		uint32_t sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		struct data_ring_clock clock = { page->cap_user_time_zero, page->time_shift,
						 page->time_mult, page->time_zero };
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (sequence % 2 || __atomic_load_n(&page->lock, __ATOMIC_RELAXED) != sequence)
			continue;
		if (clock.valid)
			return clock;
		break;
	}
	return (struct data_ring_clock){ 0 };
}
