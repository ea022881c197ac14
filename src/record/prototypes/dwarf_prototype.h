/* A function's prototype from its DWARF entry. */
#pragma once

#include "record/prototypes/builder.h"
#include "record/prototypes/dies.h"

/*
 * `entry` is its link-time address, and `symbol`, which may be NULL, tells whether it is a clone.
 * That symbol `is_local` after link-time optimisation too. False, with nothing added, if its unit
 * describes no types.
 */
bool dwarf_prototype_build(Dwarf_Die *function, uint64_t entry, const char *symbol, bool is_local,
			   struct prototype_builder *builder);
