#include "ring.h"

#include "scenario.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct area area_create(size_t size, int protection)
{
	int fd = memfd_create("perf ring", MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
		device_abort("cannot make a ring of %zu bytes", size);
	struct area area = {
		.ours = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
		.theirs = mmap(NULL, size, protection, MAP_SHARED, fd, 0),
		.size = size,
	};
	if (area.ours == MAP_FAILED || area.theirs == MAP_FAILED)
		device_abort("cannot map a ring of %zu bytes", size);
	close(fd);
	return area;
}

static size_t whole_pages(size_t length)
{
	return (length + PAGE_BYTES - 1) / PAGE_BYTES;
}

static int check_mapping(size_t ring_pages, int flags)
{
	return !(flags & MAP_SHARED) || (ring_pages & (ring_pages - 1)) ? EINVAL : 0;
}

int ring_check_main(size_t length, int protection, int flags)
{
	if (whole_pages(length) > 1 && !(protection & PROT_WRITE))
		device_abort("a data ring that overwrites is not modelled");
	return length ? check_mapping(whole_pages(length) - 1, flags) : EINVAL;
}

int ring_check_aux(const struct ring *ring, size_t length, int flags, uint64_t offset)
{
	if (!ring || !length || offset % PAGE_BYTES || offset < ring->main.size ||
	    offset != ring->control->aux_offset ||
	    whole_pages(length) * PAGE_BYTES != ring->control->aux_size)
		return EINVAL;
	return check_mapping(whole_pages(length), flags);
}

struct ring *ring_create(const struct perf_event_attr *attr, size_t length, int protection)
{
	struct ring *ring = device_resize(NULL, sizeof(*ring));
	*ring = (struct ring){ .main = area_create(whole_pages(length) * PAGE_BYTES, protection) };
	ring->control = (struct perf_event_mmap_page *)ring->main.ours;
	ring->size = ring->main.size - PAGE_BYTES;
	ring->watermark = ring->size / 2;
	if (attr->watermark && attr->wakeup_watermark)
		ring->watermark =
			attr->wakeup_watermark < ring->size ? attr->wakeup_watermark : ring->size;
	ring->control->data_offset = PAGE_BYTES;
	ring->control->data_size = ring->size;
	ring->control->cap_bit0_is_deprecated = 1;
	return ring;
}

void ring_add_aux(struct ring *ring, const struct perf_event_attr *attr, size_t length,
		  int protection)
{
	if (ring->aux.size)
		device_abort("mapping an AUX ring twice is not modelled");
	ring->aux = area_create(whole_pages(length) * PAGE_BYTES, protection);
	ring->aux_overwrites = !(protection & PROT_WRITE);
	ring->aux_watermark = attr->aux_watermark ? attr->aux_watermark : ring->aux.size / 2;
}

void ring_remove_aux(struct ring *ring)
{
	if (ring->aux.size)
		munmap(ring->aux.ours, ring->aux.size);
	ring->aux = (struct area){ 0 };
}

void ring_destroy(struct ring *ring)
{
	ring_remove_aux(ring);
	munmap(ring->main.ours, ring->main.size);
	free(ring);
}

static bool copy_in(uint8_t *ring, uint64_t ring_size, uint64_t count, const uint8_t *bytes,
		    size_t size)
{
	size_t at = count & (ring_size - 1);
	size_t first = size < ring_size - at ? size : ring_size - at;
	memcpy(ring + at, bytes, first);
	memcpy(ring, bytes + first, size - first);
	return first < size;
}

bool ring_has_room(const struct ring *ring, size_t size)
{
	uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
	return ring->head - tail + size < ring->size;
}

void ring_write(struct ring *ring, const void *record, size_t size)
{
	copy_in(ring->main.ours + PAGE_BYTES, ring->size, ring->head, record, size);
	ring->head += size;
	__atomic_store_n(&ring->control->data_head, ring->head, __ATOMIC_RELEASE);
	if (ring->head - ring->last_wakeup > ring->watermark) {
		ring->last_wakeup += ring->watermark;
		ring->readable = true;
	}
}

/* The processor can be stopped only at the end of a region, which here is a page. */
uint64_t ring_aux_room(const struct ring *ring)
{
	if (ring->aux_overwrites)
		return UINT64_MAX;
	uint64_t tail = __atomic_load_n(&ring->control->aux_tail, __ATOMIC_ACQUIRE);
	if (tail > ring->aux_head)
		device_abort("aux_tail was moved past aux_head");
	uint64_t limit = (tail + ring->aux.size - 1) / PAGE_BYTES * PAGE_BYTES;
	return limit > ring->aux_written ? limit - ring->aux_written : 0;
}

bool ring_aux_write(struct ring *ring, const uint8_t *bytes, size_t size)
{
	bool split = copy_in(ring->aux.ours, ring->aux.size, ring->aux_written, bytes, size);
	ring->aux_written += size;
	return split;
}

void ring_aux_publish(struct ring *ring)
{
	ring->aux_head = ring->aux_written;
	if (ring->aux_overwrites) {
		__atomic_store_n(&ring->control->aux_head, ring->aux_head % ring->aux.size,
				 __ATOMIC_RELEASE);
		return;
	}
	__atomic_store_n(&ring->control->aux_head, ring->aux_head, __ATOMIC_RELEASE);
	if (ring->aux_head - ring->aux_last_wakeup >= ring->aux_watermark) {
		ring->aux_last_wakeup = ring->aux_head - ring->aux_head % ring->aux_watermark;
		ring->readable = true;
	}
}
