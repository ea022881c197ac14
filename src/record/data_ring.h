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
};

/* `record` is whole, even if it wrapped, and lasts until the callback returns. */
typedef void data_ring_callback(const struct perf_event_header *record, void *context);

/* Sets errno on failure. */
bool data_ring_map(struct data_ring *ring, int fd, size_t size);
/* Accepts a zeroed ring. */
void data_ring_unmap(struct data_ring *ring);
/* Delivers the records that are there now. False if the ring holds something that is no record. */
bool data_ring_drain(struct data_ring *ring, data_ring_callback *callback, void *context);

/* From the processor's time stamp counter to perf's clock. */
struct data_ring_clock {
	bool valid;
	uint16_t shift;
	uint32_t mult;
	uint64_t zero;
};

struct data_ring_clock data_ring_read_clock(const struct data_ring *ring);
