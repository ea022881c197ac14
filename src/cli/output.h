/* Where a subcommand writes its result. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct output_file {
	/* As -o gave it, or NULL for `fd` as it is. */
	const char *path;
	int fd;
};

/* "-" is standard output. */
bool output_file_open(struct output_file *output, GError **error);
/* The same in two steps, so that a run that fails to start leaves the file's contents alone. */
bool output_file_reserve(struct output_file *output, GError **error);
bool output_file_empty(const struct output_file *output, GError **error);
/* `code` is the errno of a write that failed, or 0. A closed pipe is no failure. */
bool output_file_close(const struct output_file *output, int code, GError **error);
