/* A range of the file that one source (a symbol, an unwind entry, the PLT) says is a function. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Of two symbols for the same code, the one whose kind comes first here gives the name. */
enum extent_source {
	EXTENT_NONE,
	EXTENT_FUNCTION_SYMBOL,
	/* An IFUNC symbol: it covers the resolver, and names what the resolver returns. */
	EXTENT_INDIRECT_SYMBOL,
	/* An assembler label, which has no type. */
	EXTENT_LABEL,
	EXTENT_UNWIND_ENTRY,
	/* A section that is a single function. */
	EXTENT_SECTION,
	EXTENT_STUB,
};

struct extent {
	uint64_t start, end; /* file offsets; equal for a symbol without a size */
	const char *symbol;  /* as the file spells it, or NULL */
	enum extent_source source;
	bool is_local;
	/* Its version is not the default one: it is kept for old programs. */
	bool is_obsolete;
	/* From a table that lists static functions too, so no unlisted function follows it. */
	bool is_from_full_table;
};

/* A GArray of struct extent. */
GArray *extents_create(void);
/* By start, keeping the order of equals, in linear time. */
void extents_sort(GArray *extents);
/* The index of the first extent of a sorted array that starts after `offset`. */
unsigned extents_after(const GArray *extents, uint64_t offset);

static inline struct extent *extents_at(const GArray *extents, unsigned index)
{
	return &g_array_index(extents, struct extent, index);
}
