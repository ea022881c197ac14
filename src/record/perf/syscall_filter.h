/* A selection of syscalls, as a filter for the raw_syscalls tracepoints. */
#pragma once

#include "syscalls/selection.h"

/*
 * A tracepoint does not tell the ABIs apart, so this passes a number that either of them selects.
 * It also passes -1, which the exit of sigreturn has, if that is selected. The caller frees it.
 */
char *syscall_filter_text(const struct syscall_selection *selection);
/* Whether to keep what such a filter has passed. */
bool syscall_filter_keeps(const struct syscall_selection *selection, enum syscall_abi abi,
			  int64_t nr);
