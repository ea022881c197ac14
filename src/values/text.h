/* Values for people. All text is valid UTF-8 without control characters. */
#pragma once

#include "values/call_values.h"

/* Appends `line="GET /", length=5` for an entry, and `3` or nothing for a return. */
void call_values_append(const struct call_values *values, GString *out);
/* Appends one value and all that it holds, without its name. */
void value_append(const struct call_values *values, const struct value_node *node, GString *out);
/* The same for an integer of any kind, in decimal. */
void value_append_decimal(const struct call_values *values, const struct value_node *node,
			  GString *out);
/* The name of an enum's value, or NULL. */
const char *value_enumerator(const struct call_values *values, const struct value_node *node);

/* Whether there is nothing to append. */
static inline bool call_values_are_void(const struct call_values *values)
{
	return values->prototype->begin[values->phase] == values->prototype->end[values->phase];
}
