/* Where DWARF says that a parameter is at its function's first instruction. */
#pragma once

#include "record/prototypes/builder.h"
#include "record/prototypes/dies.h"

/*
 * Without pieces if it does not say. A single location for the whole function holds only after
 * the prologue, so it counts only where no prologue could have put the value there.
 */
struct place entry_place(Dwarf_Die *function, Dwarf_Die *parameter, uint64_t entry);
