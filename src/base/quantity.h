/* A number with a unit, as people type it: "4M", " 1.5 ms ". */
#pragma once

/* Returns the unit, to be freed and perhaps empty; NULL unless a plain decimal comes first. */
char *quantity_split(const char *text, double *number_ret);
