/* The most that is read of a recording; docs/limits.md says what happens beyond each. */
#pragma once

#include <stdint.h>

enum {
	LIMIT_THREADS = 1000000,
	LIMIT_MAPPINGS = 2000000,
	LIMIT_STREAMS = 16384,
	/* Twice the kernel's own. */
	LIMIT_PATH_LENGTH = 8192,
	LIMIT_UNPACKED_BASE = 32 << 20,
	LIMIT_UNPACKED_RATIO = 200,
	LIMIT_UNPACKED_CHUNK = 64 << 20,
};

/* What the compressed records and trace in so much of a file may unpack to, together. */
static inline uint64_t limit_unpacked(uint64_t file_size)
{
	return LIMIT_UNPACKED_BASE + LIMIT_UNPACKED_RATIO * file_size;
}
