#include "record/perf/aux_ring.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool aux_ring_map(struct aux_ring *ring, const struct data_ring *data, int fd, size_t size,
		  bool overwrites)
{
	size_t offset = (size_t)getpagesize() + data->size;
	data->page->aux_offset = offset;
	data->page->aux_size = size;
	/* A read-only mapping asks for overwrite mode. */
	int protection = overwrites ? PROT_READ : PROT_READ | PROT_WRITE;
	void *bytes = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
	if (bytes == MAP_FAILED)
		return false;
	*ring = (struct aux_ring){ data->page, bytes, size };
	return true;
}

void aux_ring_unmap(struct aux_ring *ring)
{
	if (ring->bytes)
		munmap(ring->bytes, ring->size);
	*ring = (struct aux_ring){ 0 };
}

bool aux_ring_peek(const struct aux_ring *ring, struct aux_span *ret)
{
	uint64_t head = __atomic_load_n(&ring->page->aux_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->aux_tail;
	if (head - tail > ring->size)
		return false;
	size_t size = head - tail;
	size_t start = tail & (ring->size - 1);
	size_t first = MIN(size, ring->size - start);
	*ret = (struct aux_span){
		.offset = tail,
		.size = size,
		.pieces = { { ring->bytes + start, first }, { ring->bytes, size - first } },
	};
	return true;
}

struct aux_span aux_ring_contents(const struct aux_ring *ring)
{
	size_t head = __atomic_load_n(&ring->page->aux_head, __ATOMIC_ACQUIRE) & (ring->size - 1);
	uint8_t *rest = ring->bytes + head;
	size_t rest_size = ring->size - head;
	/* Nothing reports a wrap, but a ring starts out as zeros. */
	if (!rest[0] && !memcmp(rest, rest + 1, rest_size - 1))
		return (struct aux_span){ 0, head, { { ring->bytes, head }, { ring->bytes, 0 } } };
	return (struct aux_span){
		.offset = ring->size + head,
		.size = ring->size,
		.pieces = { { rest, rest_size }, { ring->bytes, head } },
	};
}

void aux_ring_release(struct aux_ring *ring, const struct aux_span *span)
{
	__atomic_store_n(&ring->page->aux_tail, span->offset + span->size, __ATOMIC_SEQ_CST);
}
