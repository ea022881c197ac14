/* The frames of a stack, innermost first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* More than a perf record can hold. */
enum { CALL_PATH_MAX = 8192 };

struct call_path {
	size_t count;
	/* The last frame is the thread's entry point. */
	bool is_complete;
	/*
	 * The instruction pointer, then return addresses. PERF_CONTEXT_USER comes before an address
	 * at which a signal interrupted the code.
	 */
	uint64_t addresses[CALL_PATH_MAX];
};
