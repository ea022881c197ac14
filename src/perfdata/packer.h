/* Compresses a recording's batches of records and chunks of trace, each into one zstd frame. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

enum { PACKER_MAX_LEVEL = 22 };

struct packer *packer_create(int level);
void packer_destroy(struct packer *packer);

/*
 * Joins `pieces` into a frame that is to go at `file_offset`, and that lasts until the next call.
 * It is empty if they are to be written as they are: when that is no larger, or when a reader
 * would refuse the frame for unpacking to too much.
 */
struct iovec packer_pack(struct packer *packer, const struct iovec *pieces, size_t count,
			 uint64_t file_offset);
