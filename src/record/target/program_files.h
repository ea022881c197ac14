/* The program that a target runs, and its libraries, before anything has been recorded. */
#pragma once

#include "record/target/target.h"

/*
 * The real path of the file that `name` stands for: a path, or a name such as `libc` among what the
 * target links or has mapped, or with NULL its program. The caller frees it.
 */
char *program_files_find(const struct target *target, const char *command, const char *name,
			 GError **error);
