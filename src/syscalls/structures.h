/* Prints the structures that arguments point to. Private to this folder. */
#pragma once

#include "syscalls/tables.h"

#include <glib.h>

/* False, with nothing printed, if the capture is too short or `type` is not a structure. */
bool syscall_print_structure(enum syscall_type type, enum syscall_abi abi,
			     const struct syscall_capture *capture, GString *out);
