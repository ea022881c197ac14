/* Selects syscalls on matching paths, and on the descriptors of such files. */
#pragma once

#include "flow/descriptors.h"
#include "flow/path_patterns.h"

/* Has `descriptors`, which must serve these patterns alone, follow the call. */
bool path_filter_matches(const struct path_patterns *patterns, struct descriptors *descriptors,
			 int32_t pid, const struct syscall_call *call);
