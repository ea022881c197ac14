/* Finding and reading the files in which a JIT compiler describes its code. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether `path` ends in `/jit-PID.dump`. */
bool jit_file_is_dump(const char *path);
/* Whether a mapping of this name is memory that a program may fill with code. */
bool jit_file_is_code_memory(const char *path);

/*
 * Opens a regular file for reading, on the terms of trusted_path_open(), since anyone can write
 * where these files lie. It must not be a link of either kind.
 */
int jit_file_open(int root, const char *path, uid_t owner, GError **error);
/* All that the file holds now. NULL, with the same kind of error, on failure. */
GBytes *jit_file_read(int fd, GError **error);
