/* Prints socket addresses. Private to this folder. */
#pragma once

#include "syscalls/call.h"

#include <glib.h>

/* False, with nothing printed, if the capture does not even hold a family. */
bool syscall_print_sockaddr(const struct syscall_capture *capture, GString *out);
