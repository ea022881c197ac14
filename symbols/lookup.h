/*
 * Finds where functions start, for the recorder. A pattern is as in symbols/pattern.h, or
 * `git+0x1f4500`, the name of a function without a symbol. PLT stubs and fragments are never found.
 */
#pragma once

#include "symbols/image.h"

struct lookup_match {
	/* The file offset of the first instruction. */
	uint64_t offset;
	/* An IFUNC: `offset` is its resolver, and the function is whatever that returns. */
	bool is_indirect;
	enum fit fit;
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
/* False once a file searched since has a closer match. */
bool lookup_still_means(const struct lookup *lookup, const struct lookup_match *match);
/* Whether any search has found something. */
bool lookup_has_matched(const struct lookup *lookup);
/* A line that says that nothing matched, with the nearest names in the files searched. */
char *lookup_explain_miss(const struct lookup *lookup);
