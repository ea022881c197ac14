/* One system call, as far as it was recorded. */
#pragma once

#include "syscalls/capture_plan.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum syscall_abi { SYSCALL_ABI_X86_64, SYSCALL_ABI_I386 };

/* Captures as recorders pass them on: see struct capture_header. */
struct capture_batch {
	const uint8_t *bytes;
	uint16_t size;
	uint8_t count;
};

/* Bytes that were copied from the program, as readers have them: whole, and without the address. */
struct syscall_capture {
	const uint8_t *bytes;
	uint32_t size;
	uint8_t argument; /* as in struct capture_header */
	uint8_t flags;
	uint64_t address;
};

/* Which strings print in hex, as with strace's -x and -xx. */
enum syscall_hex_strings { SYSCALL_HEX_NEVER, SYSCALL_HEX_IF_BINARY, SYSCALL_HEX_ALWAYS };

struct syscall_call {
	enum syscall_abi abi;
	bool has_args, has_result;
	int64_t nr;
	uint64_t args[SYSCALL_MAX_ARGS];
	int64_t result;
	/* For readers. Those taken at entry, then those taken at exit. */
	const struct syscall_capture *captures;
	size_t capture_count;
	enum syscall_hex_strings hex_strings;
};
