#pragma once

#include <stddef.h>

/* Returns 0, or the errno of the write that failed. Waits even if `fd` is non-blocking. */
int write_all(int fd, const void *bytes, size_t size);
