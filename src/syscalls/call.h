/* One system call, as far as it was recorded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum syscall_abi { SYSCALL_ABI_X86_64, SYSCALL_ABI_I386 };

enum { SYSCALL_MAX_ARGS = 6 };

enum syscall_capture_flag {
	/* There was more than was copied. */
	SYSCALL_CAPTURE_CUT = 1 << 0,
	/* The bytes are the path behind the descriptor in that argument, not memory. */
	SYSCALL_CAPTURE_DESCRIPTOR_PATH = 1 << 1,
};

/* Bytes that were copied from the program for one argument. */
struct syscall_capture {
	const uint8_t *bytes;
	uint16_t size;
	uint8_t argument; /* SYSCALL_MAX_ARGS stands for the result */
	uint8_t flags;
};

struct syscall_call {
	enum syscall_abi abi;
	bool has_args, has_result;
	int64_t nr;
	uint64_t args[SYSCALL_MAX_ARGS];
	int64_t result;
	/* Those taken at entry, then those taken at exit. */
	const struct syscall_capture *captures;
	size_t capture_count;
};
