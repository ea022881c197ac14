/* An image's unwind rules by file offset, each compiled on first use. For one thread at a time. */
#pragma once

#include "symbols/image.h"
#include "symbols/unwind_rule.h"

/* Takes `image`, and reads nothing yet. `path`, if not NULL, helps to find its debug file. */
struct unwind_table *unwind_table_create(struct image *image, const char *path);
void unwind_table_destroy(struct unwind_table *table);

/*
 * The rule while the instruction that holds the byte at `offset` has yet to complete. So for a
 * return address, ask about the byte before it. Never NULL; it lasts as long as the table.
 */
const struct unwind_rule *unwind_table_rule(struct unwind_table *table, uint64_t offset);
/* The same without touching the image: NULL if it has not been asked for before. */
const struct unwind_rule *unwind_table_cached(const struct unwind_table *table, uint64_t offset);
