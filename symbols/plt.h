/* The stubs of the procedure linkage table, and the functions that they lead to. */
#pragma once

#include "symbols/image.h"

/*
 * Appends an extent for each stub. `symbols` name the stubs of IFUNCs, and `unwind_entries` help
 * to find the tables of a file without sections; both are sorted.
 */
void plt_collect(const struct image *image, const GArray *symbols, const GArray *unwind_entries,
		 GArray *extents);
