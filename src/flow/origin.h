/* Says whose code a function is, and caches each answer. */
#pragma once

#include "symbols/function.h"

#include <glib.h>

/* Borrows the NULL-terminated globs of source files, which may be NULL. */
struct origins *origins_create(char **sources);
void origins_destroy(struct origins *origins);

/*
 * Whether it is the C++ or Rust standard library's, wherever it was compiled into. False for NULL.
 */
bool origins_is_standard(struct origins *origins, const struct function *function);
/* Whether it is a step of a standard C++ iterator, std::move or the like. False for NULL. */
bool origins_is_boilerplate(struct origins *origins, const struct function *function);
/* Whether its source file matches a glob. False without debug data, and for NULL. */
bool origins_has_source(struct origins *origins, const struct function *function);
/* Adds a printable line (char *, to be freed) for each glob that has matched nothing. */
void origins_list_misses(const struct origins *origins, GPtrArray *lines);
