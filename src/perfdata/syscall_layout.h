/* Where the fields of the raw_syscalls tracepoints are, by the formats saved in a recording. */
#pragma once

#include "base/cursor.h"

struct syscall_tracepoint {
	bool is_known;
	uint64_t id;
	uint32_t nr_offset;
	uint32_t values_offset; /* of the six arguments, or of the result */
};

struct syscall_layout {
	struct syscall_tracepoint enter, exit;
};

/* Reads a TRACING_DATA body. What it lacks stays as it was in `layout`. */
void syscall_layout_read(struct cursor tracing_data, struct syscall_layout *layout);
