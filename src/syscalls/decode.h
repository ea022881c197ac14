/* Turns a system call's registers and captures into values, by the tables' types. */
#pragma once

#include "syscalls/value.h"

enum syscall_detail {
	/* What text shows. */
	SYSCALL_DETAIL_BRIEF,
	/* Every field of each structure. */
	SYSCALL_DETAIL_FULL,
	/* As BRIEF, with the arguments that the operation ignores, and as releases typed them. */
	SYSCALL_DETAIL_PLAIN,
};

/* It points into the call's captures, and into itself, so it cannot be copied. */
typedef struct syscall_values {
	struct syscall_value *items;
	size_t count, capacity;
	struct syscall_value first_items[32];
} SyscallValues;

void syscall_values_deinit(struct syscall_values *values);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SyscallValues, syscall_values_deinit)

/* One value for each argument. A 64-bit number in two registers is one. Needs `has_args`. */
void syscall_decode_args(const struct syscall_call *call, enum syscall_detail detail,
			 struct syscall_values *ret);
/* The result, and then the notes on it, such as the descriptors that select found ready. */
void syscall_decode_outcome(const struct syscall_call *call, enum syscall_detail detail,
			    struct syscall_values *ret);
/* The format of that result, without decoding it. */
enum syscall_format syscall_result_format(const struct syscall_call *call);
