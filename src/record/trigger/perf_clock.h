/* The clock of perf's records, which no syscall reads and which drifts from CLOCK_MONOTONIC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool perf_clock_read(uint64_t *ret);
