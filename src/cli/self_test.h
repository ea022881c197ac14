/* A known call sequence inside ptflow, and the check of a recording of it. */
#pragma once

#include "perfdata/file.h"

/* `ptflow doctor --self-test` runs the sequence, all of which is under this function. */
#define SELF_TEST_FLAG "--self-test"
#define SELF_TEST_FUNCTION "ptflow_test"

/* Runs the sequence and ends the process, with no exit handlers for a tracer to upset. */
G_GNUC_NORETURN void self_test_run(void);

/*
 * Decodes `file` as `ptflow show` would. It must hold every call and return with `has_calls`, and
 * otherwise the syscall under its call path. Adds to `notes` (char *) what the recording lacks.
 */
bool self_test_check(struct perfdata_file *file, bool has_calls, GPtrArray *notes, GError **error);
