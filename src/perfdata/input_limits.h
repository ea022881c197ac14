/* The most that a recording may hold; see docs/limits.md. Beyond these it is refused. */
#pragma once

enum {
	LIMIT_THREADS = 1000000,
	LIMIT_MAPPINGS = 2000000,
	LIMIT_STREAMS = 16384,
	/* Twice the kernel's own. */
	LIMIT_PATH_LENGTH = 8192,
	/* Compressed records may unpack to the base, and the ratio times their size. */
	LIMIT_UNPACKED_BASE = 32 << 20,
	LIMIT_UNPACKED_RATIO = 200,
};
