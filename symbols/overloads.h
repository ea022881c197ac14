/* Finds the C++ functions of a file that only their parameters tell apart. */
#pragma once

#include "symbols/extent.h"

struct overloads;

/* The names in `symbols`, an array of struct extent, must outlive the result. */
struct overloads *overloads_create(const GArray *symbols);
void overloads_destroy(struct overloads *overloads);

/*
 * `(int) const`, as short as keeps `symbol` apart from its overloads; to be freed. NULL if it has
 * none: the instances of one template are not overloads. For one thread at a time.
 */
char *overloads_parameters(struct overloads *overloads, const char *symbol);
