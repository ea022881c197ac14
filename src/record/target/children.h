/* The processes that a target had started before ptflow came, which tracing does not inherit. */
#pragma once

#include "record/target/target.h"

/* Of pid_t: the living descendants of `pids` that are not among them, without ptflow and its own.
 */
GArray *children_list(const GArray *pids);
/* A line that names those of the target, for the caller to free; NULL if there are none. */
char *children_describe_untraced(const struct target *target);
