/* A system call's values in JSON. docs/viewing.md describes the form. */
#pragma once

#include "syscalls/decode.h"

#include <glib.h>

/*
 * Appends the keys `decoded` and, if the result has notes, `decoded_ret`, each after a comma.
 * `brief` is its arguments in that detail, or NULL if it has none. `scratch` is overwritten.
 */
void syscall_append_decoded(const struct syscall_call *call, const struct syscall_values *brief,
			    GString *scratch, GString *out);
