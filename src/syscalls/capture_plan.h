/* What a recorder should copy from the program for each system call. BPF programs may include
 * this header; one that uses vmlinux.h must include that first. */
#pragma once

#ifndef __VMLINUX_H__
#include <linux/types.h>
#endif

enum {
	SYSCALL_PLAN_MAX_STEPS = 4,
	/* No step's `size` is larger. */
	SYSCALL_PLAN_MAX_SIZE = 4096,
	/* Every known number, in either ABI, is below this. */
	SYSCALL_NR_LIMIT = 512,
	/* The bit of `descriptors` that stands for the result. */
	SYSCALL_PLAN_RESULT_DESCRIPTOR = 1 << 6,
};

enum syscall_step_when {
	SYSCALL_STEP_AT_ENTRY,
	/* Only after success, with the arguments as they were at entry. */
	SYSCALL_STEP_AT_EXIT,
};

/* How many bytes there are. Pointers and iovec lengths have the width of the call's ABI. */
enum syscall_step_how {
	/* Up to a NUL, which the capture may or may not include. */
	SYSCALL_STEP_STRING,
	/* An array of strings that ends with NULL. The capture is the strings, each with its NUL.
	 */
	SYSCALL_STEP_ARGV,
	/* Exactly `size`. */
	SYSCALL_STEP_FIXED,
	/* args[length_argument] << length_shift. */
	SYSCALL_STEP_LENGTH_IN_ARGUMENT,
	/* The result, but no more than args[length_argument], the room in the buffer. */
	SYSCALL_STEP_LENGTH_IN_RESULT,
	/* The 32-bit number that args[length_argument] points to. */
	SYSCALL_STEP_LENGTH_BEHIND_POINTER,
	/* The bytes of the first of args[length_argument] iovecs; at exit, at most the result. */
	SYSCALL_STEP_FIRST_IOVEC,
};

struct syscall_step {
	__u8 argument; /* the register that holds the pointer */
	__u8 when;     /* enum syscall_step_when */
	__u8 how;      /* enum syscall_step_how */
	__u8 length_argument;
	__u16 size;   /* the most bytes to copy */
	__u8 limited; /* the user's `-s N` applies too */
	__u8 length_shift;
	/* For syscall_step_applies(). */
	__u32 condition_mask;
	__u16 condition_values;
	__u16 condition_argument;
};

struct syscall_plan {
	struct syscall_step steps[SYSCALL_PLAN_MAX_STEPS];
	__u8 step_count;
	/* Bit N: args[N] is a descriptor, or a negative number such as AT_FDCWD. */
	__u8 descriptors;
	__u8 padding[2];
};

/* Some arguments are pointers only for some operations, as futex's timeout is.
 * `condition` is args[step->condition_argument]. */
static inline int syscall_step_applies(const struct syscall_step *step, __u64 condition)
{
	__u32 operation = (__u32)condition & step->condition_mask;

	return operation < 16 && (step->condition_values >> operation & 1);
}

#ifndef __bpf__
#include "syscalls/call.h"

/* Never NULL: an unknown number has an empty plan. */
const struct syscall_plan *syscall_capture_plan(enum syscall_abi abi, int64_t nr);
#endif
