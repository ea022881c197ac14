/* Describes the recording machine in the file. */
#pragma once

#include "perfdata/writer.h"
#include "record/core/engine.h"

/* `argv` is ptflow's own, and may be NULL. */
void host_describe(struct perfdata_writer *writer, char *const *argv);
/* Saves the time of day, beside the time on the engine's clock. */
void host_save_start(struct perfdata_writer *writer, const struct engine *engine);
