/* Finds what was stripped from a file. What is missing, damaged or from another build is NULL. */
#pragma once

#include "symbols/image.h"

/*
 * The separate debug file, by build id or else by .gnu_debuglink. `path` is the image's own, or
 * NULL if it has none; `symfs`, if not NULL, is searched before the root.
 */
struct image *debugfile_find(const struct image *image, const char *path, const char *symfs);
/*
 * The best source of names: a separate file, one from debuginfod, or MiniDebugInfo. It may wait
 * for the network, so it is not for use while a traced program is stopped. `*warning_ret` is set to
 * why a file that should have served did not, and otherwise to NULL.
 */
struct image *debugfile_obtain(const struct image *image, const char *path,
			       const struct binary_options *options, char **warning_ret);
/* MiniDebugInfo: a compressed file of symbols inside the image. Needs a build with liblzma. */
struct image *debugfile_embedded(const struct image *image);
/* Where distributions install the debug file with this build id, under `root`, which may be "". */
char *debugfile_path_by_id(const char *root, const uint8_t *id, size_t size);
