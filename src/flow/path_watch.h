/* Finds the syscalls on files whose paths match, also through the descriptors that were opened for
 * them. */
#pragma once

#include "syscalls/call.h"

/* Borrows the NULL-terminated globs. One without a slash is matched with a path's last part. */
struct path_watch *path_watch_create(char **patterns);
void path_watch_destroy(struct path_watch *watch);

/* Takes every syscall, in order. */
bool path_watch_takes(struct path_watch *watch, int32_t pid, const struct syscall_call *call);
void path_watch_fork(struct path_watch *watch, int32_t parent_pid, int32_t pid);
void path_watch_exec(struct path_watch *watch, int32_t pid);
