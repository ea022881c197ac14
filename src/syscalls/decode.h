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
	/* Of brief values: a bit for each other syscall_detail that would change them. */
	unsigned finer_details;
	struct syscall_value first_items[32];
} SyscallValues;

void syscall_values_deinit(struct syscall_values *values);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SyscallValues, syscall_values_deinit)

/* One value for each argument. A 64-bit number in two registers is one. Needs `has_args`. */
void syscall_decode_args(const struct syscall_call *call, enum syscall_detail detail,
			 struct syscall_values *ret);
/* The arguments in another detail: `brief` if that changes nothing, else `room`. Clear that too. */
const struct syscall_values *syscall_refine_args(const struct syscall_call *call,
						 const struct syscall_values *brief,
						 enum syscall_detail detail,
						 struct syscall_values *room);
/* The result, and then the notes on it, such as the descriptors that select found ready. */
void syscall_decode_outcome(const struct syscall_call *call, enum syscall_detail detail,
			    struct syscall_values *ret);
/* The format of that result, without decoding it. */
enum syscall_format syscall_result_format(const struct syscall_call *call);
/* False if there can be no notes. */
bool syscall_may_have_notes(const struct syscall_call *call);
/* Whether the outcome of every such call is just `result`, as a signed number. */
bool syscall_has_bare_result(const struct syscall_call *call);
/* How many of `args` can matter to its decoding; the rest hold whatever the program left there. */
size_t syscall_count_used_registers(const struct syscall_call *call);
