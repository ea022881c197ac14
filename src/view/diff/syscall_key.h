/* Reduces a syscall to what should be the same in two runs of one program. */
#pragma once

#include "syscalls/call.h"

#include <glib.h>

/* For one run, whose syscalls must come in order. */
struct syscall_key {
	/* The name, paths, flags and error, without the numbers in paths. */
	GString *action;
	/* Its bytes, ports and lengths, and the same without numbers. Empty if it has none. */
	GString *data, *shape;
	/* The data was written, or another program's command line. */
	bool is_result;

	GHashTable *temporary_names;
	bool has_begun;
};

void syscall_key_init(struct syscall_key *key);
void syscall_key_deinit(struct syscall_key *key);
/* False for a call that only timing or the allocator decides. */
bool syscall_key_fill(struct syscall_key *key, const struct syscall_call *call);

/* Appends `text` with `#` for each number, decimal or hexadecimal. True if there was one. */
bool append_without_numbers(const char *text, size_t size, GString *out);
