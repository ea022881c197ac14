/* A system call in words. All text is valid UTF-8 without control characters. */
#pragma once

#include "syscalls/call.h"

#include <glib.h>

struct syscall_values;

/* An argument without its structure: a text or a number. */
struct syscall_plain_arg {
	/* The captured string or buffer, raw and without a final NUL; NULL for a number. */
	const uint8_t *text;
	size_t text_size;
	/* Narrowed, and sign-extended if `is_signed`, as the argument's type demands. */
	uint64_t number;
	bool is_signed;
	bool is_path, is_descriptor;
};

/* NULL for a number that the tables do not have. */
const char *syscall_name(enum syscall_abi abi, int64_t nr);
static inline bool syscall_is(const struct syscall_call *call, const char *name)
{
	return !g_strcmp0(syscall_name(call->abi, call->nr), name);
}

/* execve and execveat. */
static inline bool syscall_is_exec(enum syscall_abi abi, int64_t nr)
{
	return abi == SYSCALL_ABI_I386 ? nr == 11 || nr == 358 : nr == 59 || nr == 322;
}

/* The errno, or 0 if the call succeeded or has no result. */
int syscall_error(const struct syscall_call *call);
/* `ENOENT`, or `ERESTARTSYS` and its kin; NULL if syscall_error() is 0 or has no name. */
const char *syscall_error_name(const struct syscall_call *call);
/* False for exit and exit_group. */
bool syscall_returns(enum syscall_abi abi, int64_t nr);
/* Whether the result, if the call succeeds, is a new descriptor. */
bool syscall_returns_descriptor(const struct syscall_call *call);
/* `SIGSEGV`, `SIGRT_2`; NULL out of range. */
const char *syscall_signal_name(int signal);

/* Whether they were recorded alike but for spare registers, and so read alike. Others may too. */
bool syscall_is_identical(const struct syscall_call *a, const struct syscall_call *b);

/* Appends `AT_FDCWD, "/etc/app.conf", O_RDONLY`. Needs `has_args`. */
void syscall_append_args(const struct syscall_call *call, GString *out);
/* The same, from what has been decoded with SYSCALL_DETAIL_BRIEF. */
void syscall_append_values(const struct syscall_call *call, const struct syscall_values *brief,
			   GString *out);
/* Appends `3`, `0x7f3a52c00000` or `-1 ENOENT`. Needs `has_result`. */
void syscall_append_result(const struct syscall_call *call, GString *out);
/* Returns how many arguments the call has, even those that its operation ignores. A 64-bit value
 * in two registers is one argument; argv is one text with NULs between. Needs `has_args`. */
size_t syscall_plain_args(const struct syscall_call *call,
			  struct syscall_plain_arg ret[SYSCALL_MAX_ARGS]);
/* Likewise from brief values. */
size_t syscall_plain_values(const struct syscall_call *call, const struct syscall_values *brief,
			    struct syscall_plain_arg ret[SYSCALL_MAX_ARGS]);
