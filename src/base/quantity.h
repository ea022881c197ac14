/* A number with a unit, as people type it: "4M", " 1.5 ms ". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the unit, to be freed and perhaps empty; NULL unless a plain decimal comes first. */
char *quantity_split(const char *text, double *number_ret);
/* Nanoseconds, above 0, from "1.5" (seconds), "500ms", "20us", "2m" and the like. */
bool quantity_parse_duration(const char *text, uint64_t *ret);
