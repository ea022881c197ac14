/* A system call's values in JSON. docs/viewing.md describes the form. */
#pragma once

#include "syscalls/call.h"

#include <glib.h>

/*
 * Appends the keys `decoded` and, if the result has notes, `decoded_ret`, each after a comma.
 * `call` may be NULL. `scratch` is overwritten.
 */
void syscall_append_decoded(const struct syscall_call *call, GString *scratch, GString *out);
