/*
 * Why an engine cannot run: a RECORD_ERROR_UNAVAILABLE whose message is "CAUSE; REMEDY", and whose
 * two halves can be had apart.
 */
#pragma once

#include "record/record.h"

#define OBSTACLE_RUN_AS_ROOT "run as root: sudo ptflow ..."
#define OBSTACLE_RAISE_FILE_LIMIT "raise ulimit -n: sudo prlimit --nofile=1048576 --pid $$"

/* `remedy` may be NULL. Returns false, for the caller to pass on. */
bool obstacle_set(GError **error, const char *remedy, const char *cause_format, ...)
	G_GNUC_PRINTF(3, 4);
bool obstacle_is(const GError *error);
/* The caller frees the result. */
char *obstacle_cause(const GError *error);
/* NULL if there is none. */
const char *obstacle_remedy(const GError *error);
