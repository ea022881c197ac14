/* The text that stands for one of the program's descriptors. */
#pragma once

#include "runtime/protocol.h"

/* As `read_link` in struct capture_source; the context is the struct runtime_thread. */
int64_t descriptor_link_read(void *thread, int fd, void *ret, size_t size);
