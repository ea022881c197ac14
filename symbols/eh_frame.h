/* The list of an image's unwind entries (FDEs). What the entries say is read in cfi.h. */
#pragma once

#include "symbols/image.h"

/* Appends an extent for each entry, in the table's order, up to the first damage. */
void eh_frame_collect(const struct image *image, GArray *extents);
