#include "record/data_ring.h"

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

static void deliver_wrapped(const struct data_ring *ring, size_t start, size_t size,
			    data_ring_callback *callback, void *context)
{
	uint64_t whole[(UINT16_MAX + 1) / sizeof(uint64_t)];
	size_t first = ring->size - start;
	memcpy(whole, ring->bytes + start, first);
	memcpy((uint8_t *)whole + first, ring->bytes, size - first);
	callback((const struct perf_event_header *)whole, context);
}

bool data_ring_drain(struct data_ring *ring, data_ring_callback *callback, void *context)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail;
	uint64_t released = tail;
	if (head - tail > ring->size)
		return false;
	while (tail != head) {
		/* Sizes are multiples of 8, so a header never wraps. */
		size_t start = tail & (ring->size - 1);
		const struct perf_event_header *record = (const void *)(ring->bytes + start);
		size_t size = record->size;
		if (size < sizeof(*record) || size % 8 || size > head - tail)
			return false;
		if (start + size <= ring->size)
			callback(record, context);
		else
			deliver_wrapped(ring, start, size, callback, context);
		tail += size;
		if (tail == head || tail - released >= RELEASE_BYTES) {
			__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_SEQ_CST);
			released = tail;
		}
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
