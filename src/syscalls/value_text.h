/* Values in strace's syntax. All text is valid UTF-8 without control characters. */
#pragma once

#include "syscalls/value.h"

/* Appends the value and all that it holds, without its name. */
void syscall_value_append(const struct syscall_value *value, enum syscall_hex_strings hex_strings,
			  GString *out);
/* Appends `number` in the value's format: `O_RDONLY|O_CLOEXEC`, `0644`, `0x7f00`. */
void syscall_value_append_number(const struct syscall_value *value, uint64_t number, GString *out);
/* Appends `127.0.0.1` or `::1`, for SYSCALL_FORMAT_IPV4 and SYSCALL_FORMAT_IPV6. */
void syscall_value_append_host(const struct syscall_value *value, GString *out);
