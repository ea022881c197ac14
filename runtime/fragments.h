/* The fragments in the cache, by the address of their source. These need the lock. */
#pragma once

#include "runtime/process.h"

/* NULL if there never was one. */
struct fragment *fragments_find(uint64_t pc, unsigned variant);
struct fragment *fragments_add(uint64_t pc, unsigned variant, uint32_t entry);
/* Has its entry jump to `address`. See translator.h for when that is safe. */
void fragment_redirect(const struct fragment *fragment, uint32_t address);
/* Has its entry lead to the runtime, which will translate it again. */
void fragment_discard(struct fragment *fragment);

static inline bool fragment_overlaps(const struct fragment *fragment, uint64_t start, uint64_t end)
{
	return fragment->size && fragment->pc < end &&
	       start < (uint64_t)fragment->pc + fragment->size;
}
