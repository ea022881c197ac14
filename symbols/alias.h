/* Chooses the best-known of a function's names. */
#pragma once

#include "symbols/extent.h"

/* A strict order on symbols that does not depend on where they stand in their tables. */
bool alias_is_better(const struct extent *one, const struct extent *other);
