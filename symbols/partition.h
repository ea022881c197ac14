/* Gives every file offset to exactly one extent. Immutable once created. */
#pragma once

#include "symbols/extent.h"

struct partition;

/*
 * Takes over `extents`, which are sorted and not empty ranges. Where they overlap, the one that
 * starts last wins. Each hole between them becomes a further extent, of source EXTENT_NONE.
 */
struct partition *partition_create(GArray *extents);
void partition_destroy(struct partition *partition);

/* Extents are numbered from 0 up to this count. */
unsigned partition_count(const struct partition *partition);
const struct extent *partition_extent(const struct partition *partition, unsigned number);
/* The number of the extent that owns `offset`. */
unsigned partition_find(const struct partition *partition, uint64_t offset);
