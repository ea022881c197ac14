/* How the decoder asks for the code that ran. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A stretch of a file that counts as one unit: jumps inside it are not reported. */
struct code_owner {
	const void *tag;
	uint64_t start, end; /* file offsets */
};

/* Identified by its address. It never changes, and outlives every decoder that has seen it. */
struct code_file {
	const uint8_t *bytes;
	uint64_t size;
	/* Opens the same bytes, for libipt's section cache. */
	const char *path;
	/* Never fails for an offset below `size`. Called from any thread. */
	struct code_owner (*owner_at)(const struct code_file *file, uint64_t offset);
};

struct code_mapping {
	uint64_t start, end; /* addresses */
	uint64_t offset;     /* of `start` in the file; the mapping may run past the file's end */
	const struct code_file *file;
};

/*
 * An address space is an opaque, immutable handle that outlives the decoder: equal handles give
 * equal answers, so they may key caches. A process gets a new handle with each mapping.
 */
struct code_source {
	void *context;
	/* The space that runs `address` at `time` or soon after, or NULL. Asked at each start. */
	const void *(*space_at)(void *context, uint64_t time, uint64_t address);
	/* False if `address` has no bytes on record. */
	bool (*mapping_at)(void *context, const void *space, uint64_t address,
			   struct code_mapping *ret);
	/*
	 * A tag, or NULL, for the part of its owner that a file offset lies in. Given if and only
	 * if trace_config.reports_crossings. Called from any thread.
	 */
	const void *(*part_at)(const void *owner, uint64_t offset);
};
