/* The trace of one AUXTRACE record. */
#pragma once

#include "base/cursor.h"

#include <glib.h>

struct perfdata_chunk {
	const uint8_t *bytes;
	uint64_t size; /* with padding, and unpacked */
	uint64_t offset, reference;
	uint32_t stream;
	int32_t tid, cpu;
	/* If not 0, `bytes` is a zstd frame of this size. */
	uint32_t packed_size;
};

/* `payload` follows the record. False if there is no trace, or only part of a frame. */
bool perfdata_chunk_parse(struct cursor record, struct cursor payload, struct perfdata_chunk *ret);

/* The trace, which is unpacked into `buffer` if need be. NULL if it is damaged. */
const uint8_t *perfdata_chunk_trace(const struct perfdata_chunk *chunk, GByteArray *buffer);
