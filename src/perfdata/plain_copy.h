/* Turns a recording into a perf.data that perf reads. */
#pragma once

#include "perfdata/file.h"

/*
 * Writes one of ptflow's recordings anew, uncompressed, as far as it can be read; the caller then
 * finds any cut or damage noted in `file`. `fd` is an empty seekable file, called `name`.
 */
bool perfdata_write_plain_copy(struct perfdata_file *file, int fd, const char *name,
			       GError **error);
