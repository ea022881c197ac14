/* Describes the recording machine in the file. */
#pragma once

#include "perfdata/writer.h"

/* `argv` is ptflow's own, and may be NULL. */
void host_describe(struct perfdata_writer *writer, char *const *argv);
