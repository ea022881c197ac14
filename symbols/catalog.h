/* Decides where an image's functions are, from its symbols, its unwind entries and its PLT. */
#pragma once

#include "symbols/extent.h"
#include "symbols/image.h"

/*
 * A sorted array of the symbols, with every alias, and `main` where it can be told without one.
 * `debug` may be NULL. Names point into the two images.
 */
GArray *catalog_symbols(const struct image *image, const struct image *debug);
/* A sorted array with one extent for each function. `symbols` are from catalog_symbols. */
GArray *catalog_functions(const struct image *image, const GArray *symbols);
