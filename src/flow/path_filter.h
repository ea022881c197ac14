/* Selects syscalls on matching paths, and on the descriptors of such files. */
#pragma once

#include "flow/path_patterns.h"
#include "syscalls/selection.h"

/* Borrows the patterns. */
struct path_filter *path_filter_create(const struct path_patterns *patterns);
void path_filter_destroy(struct path_filter *filter);

/* Adds the syscalls by which the filter follows descriptors and the current directory. */
void path_filter_add_needs(struct syscall_selection *selection);

/* Whether the call matches. It must be given every recorded syscall, in order. */
bool path_filter_matches(struct path_filter *filter, int32_t pid, const struct syscall_call *call);
void path_filter_fork(struct path_filter *filter, int32_t parent_pid, int32_t pid);
void path_filter_exec(struct path_filter *filter, int32_t pid);
