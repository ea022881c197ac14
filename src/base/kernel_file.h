/* Reads the small text files of procfs, sysfs and tracefs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `path` is as for openat. The caller frees the result. NULL, with errno set, on failure. */
char *kernel_file_read(int directory_fd, const char *path);
/* A file that holds one integer in `base`. Leaves `ret` alone on failure. */
bool kernel_file_read_number(const char *path, unsigned base, int64_t *ret);
