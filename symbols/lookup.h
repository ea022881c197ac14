/*
 * Finds functions by name. A pattern is one of:
 *  - a name in any name_style, of any alias; it covers clones such as `f.isra.0` too;
 *  - `git+0x1f4500`, the name of a function without a symbol;
 *  - a glob over those names, in a file where no function has the pattern as its very name.
 * PLT stubs and fragments are never found.
 */
#pragma once

#include "symbols/image.h"

struct lookup_match {
	/* The file offset of the first instruction. */
	uint64_t offset;
	/* An IFUNC: `offset` is its resolver, and the function is whatever that returns. */
	bool is_indirect;
};

struct lookup *lookup_create(const char *pattern);
/* Finds where a source line starts, as source_map_find_line does, and no function. */
struct lookup *lookup_create_for_line(const char *file, uint32_t line);
void lookup_destroy(struct lookup *lookup);
typedef struct lookup Lookup;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lookup, lookup_destroy)

/*
 * An array of struct lookup_match, by rising offset. `name` is the file's as the program knows it,
 * and `path` opens it, or is NULL.
 */
GArray *lookup_find(struct lookup *lookup, const struct image *image, const char *name,
		    const char *path);
/* Whether a function with this symbol would be found. */
bool lookup_fits(const struct lookup *lookup, const char *symbol);
/* The same for a name as it is shown. */
bool lookup_fits_name(const struct lookup *lookup, const char *name);
/* Whether any search has found something. */
bool lookup_has_matched(const struct lookup *lookup);
/* A line that says that nothing matched, with the nearest names in the files searched. */
char *lookup_explain_miss(const struct lookup *lookup);
