/* A call's values as JSON. docs/values.md lists the forms. */
#pragma once

#include "values/call_values.h"

/* Appends the keys for an entry or a return, each after a comma. */
void call_values_append_json(const struct call_values *values, GString *scratch, GString *out);
