/* Matches functions against name patterns, and caches each answer. */
#pragma once

#include "symbols/function.h"

#include <glib.h>

/*
 * Patterns are as in symbols/pattern.h. Each means the functions that fit it best in the files seen
 * so far. NULL gives NULL.
 */
struct name_set *name_set_create(char **patterns);
void name_set_destroy(struct name_set *set);

/* False if either is NULL. */
bool name_set_has(struct name_set *set, const struct function *function);
/* For a function whose answer is not needed, so that its pattern does not count as a miss. */
void name_set_notice(struct name_set *set, const struct function *function);
/* If nothing has matched: a message, to be freed, with the nearest names seen. Else NULL. */
char *name_set_explain_miss(const struct name_set *set);
/* Appends such a message, after `flag`, for each pattern that has not matched. */
void name_set_list_misses(const struct name_set *set, const char *flag, GPtrArray *messages);
