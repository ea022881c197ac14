/* Choosing system calls and errors by name, as `-e` and `--failed` do. */
#pragma once

#include "syscalls/call.h"
#include "syscalls/capture_plan.h"

#include <glib.h>

/* All zeros selects nothing. */
struct syscall_selection {
	/* Indexed by enum syscall_abi; bit nr % 64 of word nr / 64. */
	uint64_t bits[2][SYSCALL_NR_LIMIT / 64];
	/* Whether numbers outside the bitmap are selected, as they are by `all` and `!futex`. */
	bool others;
};

/* Parses `openat,read`, `!futex`, `trace=%file`, `all` and the like. */
bool syscall_selection_parse(const char *text, struct syscall_selection *ret, GError **error);
/* The same, and adds to what is selected. */
bool syscall_selection_add(struct syscall_selection *selection, const char *text, GError **error);
void syscall_selection_join(struct syscall_selection *selection,
			    const struct syscall_selection *more);

static inline bool syscall_selection_has(const struct syscall_selection *selection,
					 enum syscall_abi abi, int64_t nr)
{
	if (nr < 0 || nr >= SYSCALL_NR_LIMIT)
		return selection->others;
	return selection->bits[abi][nr / 64] >> (nr % 64) & 1;
}

/* -1 if that ABI has no such call. Case is ignored. */
int64_t syscall_number(enum syscall_abi abi, const char *name);
/* 2 for `ENOENT`, in any case; 0 if there is no such error. */
int syscall_error_number(const char *name);
/* As syscall_error_number(), but takes numbers too, and suggests the nearest name. */
bool syscall_error_parse(const char *text, int *ret, GError **error);
