/* Where a subcommand writes its result. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct output_file {
	/* As -o gave it, or NULL for `fd` as it is. */
	const char *path;
	int fd;
};

/* A shell command that reads the output. Zeroed means none. */
struct output_pipe {
	bool is_open;
	int fd;
	int process; /* a pidfd, or -1 */
};

/* If the path is `|COMMAND`, starts that, and makes `output` the descriptor that leads to it. */
bool output_pipe_start(struct output_pipe *pipe, struct output_file *output, GError **error);
/* Ends the command's input, and waits for it. */
void output_pipe_finish(struct output_pipe *pipe);

/* "-" is standard output. */
bool output_file_open(struct output_file *output, GError **error);
/* The same in two steps, so that a run that fails to start leaves the file's contents alone. */
bool output_file_reserve(struct output_file *output, GError **error);
bool output_file_empty(const struct output_file *output, GError **error);
/* `code` is the errno of a write that failed, or 0. A closed pipe is no failure. */
bool output_file_close(const struct output_file *output, int code, GError **error);
