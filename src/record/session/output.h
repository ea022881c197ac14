/*
 * The file that a recording goes to. It is made before the command starts, so that a bad path is
 * found in time, but takes its name only afterwards, so that a bad command destroys nothing.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* With a NULL path, borrows `fd`. */
struct output *output_open(const char *path, int fd, GError **error);
/* A file that was never published is removed. */
void output_close(struct output *output);
typedef struct output Output;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_close)

int output_fd(const struct output *output);
/* For messages. */
const char *output_name(const struct output *output);
/* Gives the file its name. A file that had that name becomes NAME.old, unless it was empty. */
bool output_publish(struct output *output, GError **error);
