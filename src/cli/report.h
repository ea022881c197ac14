/* The part of `ptflow report` that `ptflow -c` shares. */
#pragma once

#include "cli/reading.h"

/* Prints the whole table of syscalls to `output`, which is open, and closes it. */
bool report_print_syscalls(struct perfdata_file *file, const struct reading_options *options,
			   bool is_jsonl, const struct output_file *output, GError **error);
