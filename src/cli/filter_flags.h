/* The filters' flags. Their target is a struct flow_filter. */
#pragma once

#include "cli/flags.h"

/* Those that the recorder has too, and which `ptflow COMMAND` takes from there. */
extern const struct flag filter_scope_flags[];
extern const struct flag filter_flags[];
