/* The functions that some patterns name. It remembers each answer. */
#pragma once

#include "symbols/function.h"

/* Patterns are as in symbols/lookup.h, and are matched with the name that is shown. NULL for NULL.
 */
struct name_set *name_set_create(char **patterns);
void name_set_destroy(struct name_set *set);

/* Either may be NULL. */
bool name_set_has(struct name_set *set, const struct function *function);
/* If no function that was asked about is in it: a line, to be freed, with the nearest. Else NULL.
 */
char *name_set_explain_miss(const struct name_set *set);
