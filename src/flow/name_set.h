/* Matches functions against name patterns, and caches each answer. */
#pragma once

#include "symbols/function.h"

/* Patterns are as in symbols/lookup.h and match displayed names. NULL gives NULL. */
struct name_set *name_set_create(char **patterns);
void name_set_destroy(struct name_set *set);

/* False if either is NULL. */
bool name_set_has(struct name_set *set, const struct function *function);
/* If nothing has matched: a message, to be freed, with the nearest names seen. Else NULL. */
char *name_set_explain_miss(const struct name_set *set);
