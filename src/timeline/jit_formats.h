/* The two formats in which JIT compilers describe their code. Both may be damaged or hostile. */
#pragma once

#include "base/cursor.h"

#include <glib.h>

/* It points into the file that it was read from. */
struct jit_symbol {
	uint64_t start, end;
	const char *name; /* without a terminator */
	size_t name_length;
	/* NULL and 0 in a perf map. */
	const uint8_t *bytes;
	uint64_t time;
};

/* Appends struct jit_symbol in the file's order. Returns how many lines made no sense. */
size_t jit_parse_map(struct cursor text, GArray *symbols);
/* The same, but false if it stopped at damage. A last record that is cut short is no damage. */
bool jit_parse_dump(struct cursor dump, GArray *symbols, bool *is_tsc_ret);
