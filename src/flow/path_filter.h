/* Selects syscalls on matching paths, and on the descriptors opened for those paths. */
#pragma once

#include "syscalls/call.h"

/* Borrows the NULL-terminated globs. One without a slash is matched with a path's last part. */
struct path_filter *path_filter_create(char **patterns);
void path_filter_destroy(struct path_filter *filter);

/* Whether the call matches. It must be given every syscall in order, to track descriptors. */
bool path_filter_matches(struct path_filter *filter, int32_t pid, const struct syscall_call *call);
void path_filter_fork(struct path_filter *filter, int32_t parent_pid, int32_t pid);
void path_filter_exec(struct path_filter *filter, int32_t pid);
