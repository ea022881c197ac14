/* Decides where an image's functions are, from its symbols, its unwind entries and its PLT. */
#pragma once

#include "symbols/extent.h"
#include "symbols/image.h"

/*
 * A sorted array with one extent for each function. `debug` may be NULL. Names point into the two
 * images.
 */
GArray *catalog_functions(const struct image *image, const struct image *debug);
/* The same for the symbols alone, with every alias, and `main` where it can be told without one. */
GArray *catalog_symbols(const struct image *image, const struct image *debug);
