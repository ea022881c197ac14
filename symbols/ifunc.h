/* The functions among which the resolver of an IFUNC chooses, such as the variants of `memcpy`. */
#pragma once

#include "symbols/extent.h"
#include "symbols/image.h"

struct ifunc_choice {
	/* Where the resolver's code points: a file offset, perhaps not of a function. */
	uint64_t offset;
	/* The IFUNC, as an index into the symbols. */
	unsigned symbol;
};

/* An array of struct ifunc_choice, for every name of every IFUNC among the sorted `symbols`. */
GArray *ifunc_choices(const struct image *image, const GArray *symbols);
/*
 * The best-known IFUNC that may choose `function`, or NULL. It is NULL too for a function with a
 * symbol that is not derived from the IFUNC's, since that name tells more.
 */
const char *ifunc_public_name(const GArray *choices, const GArray *symbols,
			      const struct extent *function);
