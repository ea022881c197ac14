/* The DWARF expressions that CFI may hold. libdw parses them but has no public evaluator. */
#pragma once

#include "symbols/unwind_rule.h"

/* False if it needs what is not known, is malformed, or runs too long. */
bool unwind_expression_evaluate(const struct unwind_expression *expression,
				const struct unwind_memory *memory,
				const struct unwind_registers *registers, uint64_t *ret);
