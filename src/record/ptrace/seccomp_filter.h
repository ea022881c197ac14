/* Builds the seccomp filter that stops a thread for its tracer at some syscalls only. */
#pragma once

#include "syscalls/selection.h"

/* Tells our filter's stops from those that a program's own filter asks for. */
enum { SECCOMP_FILTER_MARK = 0x7074 };

/* When a syscall stops. All zeros is never. */
struct seccomp_rule {
	bool stops;
	/* If not 0: only when the low half of that argument has one of these bits. */
	uint32_t bits;
	unsigned argument;
};

struct seccomp_rules {
	/* By enum syscall_abi and number. The last stands for all other numbers. */
	struct seccomp_rule of[2][SYSCALL_NR_LIMIT + 1];
};

/* Has the call stop under `rule` as well. A negative `nr` is ignored. */
void seccomp_rules_add(struct seccomp_rules *rules, enum syscall_abi abi, int64_t nr,
		       struct seccomp_rule rule);
/* An array of struct sock_filter. */
GArray *seccomp_filter_build(const struct seccomp_rules *rules);
