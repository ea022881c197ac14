/*
 * For a recording whose frames all come from the stacks of syscalls: replaces calls and returns
 * with a FOLD_PATH where a syscall's path is new. A path that extends one above it gives only the
 * rest, a level further in, so going back to the shorter path takes no line.
 */
#pragma once

#include "flow/event.h"

/*
 * It owns the paths' texts, and must outlive the batches. With `lacks_syscalls`, the filter has
 * dropped those, and a path is given before its innermost frame closes.
 */
struct path_fold *path_fold_create(bool lacks_syscalls);
void path_fold_destroy(struct path_fold *fold);
/*
 * Paths and syscalls all get depth 1, since any run of them may repeat. An event's `to` becomes its
 * indent, and a syscall's `from` tells its path from others.
 */
void path_fold_apply(struct path_fold *fold, struct flow_batch *batch);
