/* The ring in which the kernel leaves records. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct data_ring {
	struct perf_event_mmap_page *page;
	const uint8_t *bytes;
	size_t size;
	/*
	 * 0 for perf's rings. Otherwise no record wraps: `overhang` more bytes lie after each
	 * segment of 2 to the `segment_bits`, for the record that begins in it.
	 */
	unsigned segment_bits;
	size_t overhang;
};

/* `record` is whole, even if it wrapped, and lasts until the callback returns. */
typedef void data_ring_callback(const struct perf_event_header *record, void *context);

/* Sets errno on failure. */
bool data_ring_map(struct data_ring *ring, int fd, size_t size);
/* Accepts a zeroed ring. */
void data_ring_unmap(struct data_ring *ring);
/* Delivers the records that are there now. False if the ring holds something that is no record. */
bool data_ring_drain(struct data_ring *ring, data_ring_callback *callback, void *context);

/* For reading one record at a time. Positions count bytes, and only grow. */
struct data_ring_cursor {
	struct data_ring *ring;
	uint64_t tail, head, released;
};

/* Room for a record that wraps. */
union data_ring_spare {
	struct perf_event_header header;
	uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

uint64_t data_ring_head(const struct data_ring *ring);
/* Covers the records that are there now. False if the ring is corrupt. */
bool data_ring_open_cursor(struct data_ring *ring, struct data_ring_cursor *ret);
/* The whole record at the cursor, or NULL if it is none. */
const struct perf_event_header *data_ring_current(const struct data_ring_cursor *cursor,
						  union data_ring_spare *spare);
/* Gives the space back to the kernel now and then, and at the head. */
void data_ring_advance(struct data_ring_cursor *cursor, size_t size);
void data_ring_release(struct data_ring_cursor *cursor);

/* One word of the record at the cursor. Sizes are multiples of 8, so a word never wraps. */
static inline const void *data_ring_peek(const struct data_ring_cursor *cursor, size_t offset)
{
	const struct data_ring *ring = cursor->ring;
	if (!ring->overhang)
		return ring->bytes + ((cursor->tail + offset) & (ring->size - 8));
	size_t at = cursor->tail & (ring->size - 8);
	return ring->bytes + at + (at >> ring->segment_bits) * ring->overhang + offset;
}

/* From the processor's time stamp counter to perf's clock. */
struct data_ring_clock {
	bool valid;
	uint16_t shift;
	uint32_t mult;
	uint64_t zero;
};

struct data_ring_clock data_ring_read_clock(const struct data_ring *ring);
