/* Finds what was stripped from a file. What is missing, damaged or from another build is NULL. */
#pragma once

#include "symbols/image.h"

/*
 * The separate debug file, by build id or else by .gnu_debuglink. `path` is the image's own, or
 * NULL if it has none; `symfs`, if not NULL, is searched before the root.
 */
struct image *debugfile_find(const struct image *image, const char *path, const char *symfs);
/* MiniDebugInfo: a compressed file of symbols inside the image. Needs a build with liblzma. */
struct image *debugfile_embedded(const struct image *image);
