/* The clock of perf's records, which no syscall reads and which drifts from CLOCK_MONOTONIC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `is_bpf_clock`: see `uses_bpf_clock` in struct engine. */
bool perf_clock_read(bool is_bpf_clock, uint64_t *ret);
