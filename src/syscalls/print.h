/* Appends numbers, names and strings without printf. Private to this folder. */
#pragma once

#include "syscalls/tables.h"

#include <glib.h>
#include <string.h>

/* Lengthens the text, and returns the new bytes for the caller to fill. */
static inline char *syscall_print_extend(size_t size, GString *out)
{
	size_t length = out->len;
	if (G_UNLIKELY(length + size >= out->allocated_len))
		g_string_set_size(out, length + size);
	char *at = out->str + length;
	out->len = length + size;
	at[size] = '\0';
	return at;
}

static inline void syscall_print_bytes(const void *bytes, size_t size, GString *out)
{
	memcpy(syscall_print_extend(size, out), bytes, size);
}

static inline void syscall_print(const char *text, GString *out)
{
	syscall_print_bytes(text, strlen(text), out);
}

void syscall_print_unsigned(uint64_t value, GString *out);
void syscall_print_signed(int64_t value, GString *out);
/* `0x1f`, but `0`. */
void syscall_print_hex(uint64_t value, GString *out);
/* `NULL` or hex. */
void syscall_print_pointer(uint64_t value, GString *out);
/* `0644`, `022`, `000`. */
void syscall_print_mode(uint64_t mode, GString *out);
/* `S_IFREG|0644`. */
void syscall_print_file_mode(const struct syscall_set *set, uint64_t mode, GString *out);
/* `SIGINT`, or the number. */
void syscall_print_signal(int64_t signal, GString *out);
/* The names that match, joined by `|`, then any other bits in hex. */
void syscall_print_constants(const struct syscall_set *set, uint64_t value, GString *out);
/* C escapes for all but printable UTF-8. `closer` ends the text, and so is escaped within it. */
void syscall_print_escaped(const uint8_t *bytes, size_t size, uint8_t closer, GString *out);
/* `"text"`, or `"text"...` if `is_cut`. */
void syscall_print_quoted(const uint8_t *bytes, size_t size, bool is_cut, GString *out);
/* The same with every byte as `\xff`. */
void syscall_print_quoted_hex(const uint8_t *bytes, size_t size, bool is_cut, GString *out);
