/* The recorder's errors. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RECORD_ERROR (record_error_quark())
GQuark record_error_quark(void);

enum record_error {
	RECORD_ERROR_FAILED,
	/* An option's text is wrong. */
	RECORD_ERROR_USAGE,
	/* The engine cannot run on this machine, or not with these rights. */
	RECORD_ERROR_UNAVAILABLE,
	/* Shells exit with 127 and 126 for these two. */
	RECORD_ERROR_COMMAND_NOT_FOUND,
	RECORD_ERROR_COMMAND_NOT_EXECUTABLE,
	/* The command ran and the file is complete, but it holds no trace. */
	RECORD_ERROR_EMPTY,
};

/* These set RECORD_ERROR_FAILED and RECORD_ERROR_USAGE, and return false. */
bool record_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool record_reject(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define OBSTACLE_RUN_AS_ROOT "run as root: sudo ptflow ..."
#define OBSTACLE_RAISE_FILE_LIMIT "raise ulimit -n: sudo prlimit --nofile=1048576 --pid $$"

/*
 * An obstacle says why an engine cannot run: a RECORD_ERROR_UNAVAILABLE whose message is "CAUSE;
 * REMEDY", and whose two halves can be had apart. `remedy` may be NULL. Returns false.
 */
bool obstacle_set(GError **error, const char *remedy, const char *cause_format, ...)
	G_GNUC_PRINTF(3, 4);
bool obstacle_is(const GError *error);
/* The caller frees the result. */
char *obstacle_cause(const GError *error);
/* NULL if there is none. */
const char *obstacle_remedy(const GError *error);
