/* The memory that the kernel shares with a recorder: a control page, a data ring, an AUX ring. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PAGE_BYTES = 4096 };

/* The same pages twice, since the recorder's view may be read-only. */
struct area {
	uint8_t *ours;
	void *theirs;
	size_t size;
};

struct ring {
	struct area main, aux;
	struct perf_event_mmap_page *control;
	bool readable; /* what poll reports next */

	uint64_t size, head, watermark, last_wakeup;
	uint64_t samples, lost;

	uint64_t aux_head;    /* as far as the recorder has been told */
	uint64_t aux_written; /* as far as the processor has got */
	bool aux_overwrites;
	uint64_t aux_watermark, aux_last_wakeup;
};

/* Both take arguments of mmap, and return 0 or the errno that the kernel would give. */
int ring_check_main(size_t length, int protection, int flags);
int ring_check_aux(const struct ring *ring, size_t length, int flags, uint64_t offset);

struct ring *ring_create(const struct perf_event_attr *attr, size_t length, int protection);
void ring_add_aux(struct ring *ring, const struct perf_event_attr *attr, size_t length,
		  int protection);
void ring_remove_aux(struct ring *ring);
void ring_destroy(struct ring *ring);

bool ring_has_room(const struct ring *ring, size_t size);
void ring_write(struct ring *ring, const void *record, size_t size);

/* How many more bytes the processor may write before it has to stop. */
uint64_t ring_aux_room(const struct ring *ring);
/* Returns whether the end of the ring split these bytes. */
bool ring_aux_write(struct ring *ring, const uint8_t *bytes, size_t size);
/* Tells the recorder of all that was written, and wakes it if that passes the watermark. */
void ring_aux_publish(struct ring *ring);
