/* Sizes as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Reads "4M", "4 MiB", "1.5kb" and the like, in powers of 1024, rounding up to a byte. A bare
 * number must be whole, and counts `bare_unit`s. False if it is no size, or above `limit`.
 */
bool byte_size_parse(const char *text, uint64_t bare_unit, uint64_t limit, uint64_t *ret);
