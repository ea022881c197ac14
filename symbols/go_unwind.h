/* Unwind rules for Go's functions. Its DWARF, if any, says nothing of where stacks end. */
#pragma once

#include "symbols/go_table.h"
#include "symbols/unwind_rule.h"

/* NULL if the table does not describe the address. Sets `ends_call` only where no call ends. */
struct unwind_rule *go_unwind_rule(const struct go_table *table, const struct image *image,
				   uint64_t address);
