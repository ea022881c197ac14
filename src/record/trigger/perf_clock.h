/* The clock of perf's records, which no syscall reads and which drifts from CLOCK_MONOTONIC. */
#pragma once

#include "record/core/engine.h"

/* `is_bpf_clock`: see `uses_bpf_clock` in struct engine. */
bool perf_clock_read(bool is_bpf_clock, uint64_t *ret);
/* The clock of that engine's recordings, whichever it is. */
bool engine_clock_read(const struct engine *engine, uint64_t *ret);
