/* The ring in which the processor leaves its trace. */
#pragma once

#include "record/perf/data_ring.h"

#include <sys/uio.h>

struct aux_ring {
	struct perf_event_mmap_page *page;
	uint8_t *bytes;
	size_t size;
};

/* Unread trace. A packet may straddle the two pieces; the second is empty unless it wraps. */
struct aux_span {
	/* Bytes that the ring had carried before it. */
	uint64_t offset;
	size_t size;
	struct iovec pieces[2];
};

/* `data` is the mapped data ring of the same descriptor. Sets errno on failure. */
bool aux_ring_map(struct aux_ring *ring, const struct data_ring *data, int fd, size_t size,
		  bool overwrites);
/* Accepts a zeroed ring. Comes before the data ring is unmapped. */
void aux_ring_unmap(struct aux_ring *ring);
/* False if the kernel claims more than the ring can hold. */
bool aux_ring_peek(const struct aux_ring *ring, struct aux_span *ret);
/*
 * All that an overwriting ring holds, oldest first; its events must be disabled. The offset is 0
 * unless trace has been overwritten.
 */
struct aux_span aux_ring_contents(const struct aux_ring *ring);
/* Lets the processor overwrite the span. */
void aux_ring_release(struct aux_ring *ring, const struct aux_span *span);
