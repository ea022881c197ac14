/* The layout of PERF_RECORD_MMAP2. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>

#define MMAP2_VDSO_NAME "[vdso]"
/* Ours, for code that a lost record may have replaced. */
#define MMAP2_LOST_NAME "[lost mapping]"

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, length, offset;
	union mmap2_identity {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		/* With PERF_RECORD_MISC_MMAP_BUILD_ID. */
		struct {
			uint8_t build_id_size, reserved[3], build_id[20];
		};
	} identity;
	uint32_t protection, flags;
	char path[];
};

/* NULL if the record is too short to hold its path. */
static inline const struct mmap2_record *mmap2_record_from(const struct perf_event_header *record)
{
	const struct mmap2_record *mapping = (const void *)record;
	if (record->size <= sizeof(*mapping) ||
	    !memchr(mapping->path, '\0', record->size - sizeof(*mapping)))
		return NULL;
	return mapping;
}
