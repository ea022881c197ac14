/* The text that stands for a descriptor of another process. */
#pragma once

#include "base/descriptor_words.h"

#include <stdint.h>
#include <sys/types.h>

/* As readlink, for a descriptor or AT_FDCWD. */
int64_t descriptor_link_read(pid_t tid, int fd, enum descriptor_detail detail, void *ret,
			     size_t size);
