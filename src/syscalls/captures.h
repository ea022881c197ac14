/* Carries out a capture plan. It needs no library, and reaches the program through callbacks. */
#pragma once

#include "syscalls/capture_plan.h"

/* The steps, the arguments' descriptors and the result's. */
enum { CAPTURES_MAX = SYSCALL_PLAN_MAX_STEPS + SYSCALL_MAX_ARGS + 1 };

struct capture_source {
	/* Returns how many bytes, from the first on, could be read. A NUL that stops it counts. */
	size_t (*read)(void *context, uint64_t address, void *ret, size_t size, bool stops_at_nul);
	/* Optional: announces a range that is about to be read. */
	void (*expect)(void *context, uint64_t address, size_t size);
	/* As readlink, for a descriptor or AT_FDCWD. NULL if their paths are not wanted. */
	int64_t (*read_link)(void *context, int fd, void *ret, size_t size);
	void *context;
	uint32_t string_limit;
};

struct captures {
	struct syscall_capture items[CAPTURES_MAX];
	size_t count;
	uint8_t bytes[CAPTURES_MAX][SYSCALL_PLAN_MAX_SIZE];
};

/* Takes those of the exit if `call` has a result, and otherwise those of the entry. */
void captures_take(struct captures *captures, const struct syscall_call *call,
		   const struct syscall_plan *plan, const struct capture_source *source);
