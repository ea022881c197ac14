/* Where code came from. Both kinds of object are interned, and live as long as their binary. */
#pragma once

#include "symbols/function.h"

#include <string.h>

struct source_place {
	/* Printable. NULL, with a line of 0, if the debug data gives no line. */
	const char *file;
	uint32_t line;
	/* The innermost inlined function here; NULL in the real function's own code. */
	const struct inline_scope *scope;
};

/* `file`, which must be known, without its folder. */
static inline const char *source_place_file_name(const struct source_place *place)
{
	const char *slash = strrchr(place->file, '/');
	return slash ? slash + 1 : place->file;
}

/* One copy of a function that the compiler put inside another. */
struct inline_scope {
	/* Its name and binary, without bounds; NULL if it is nameless. The copies in one unit share
	 * it. */
	const struct function *function;
	/* Where it was called, which leads to the scope around it. */
	struct source_place call;
	/* 1 directly inside a real function. */
	uint32_t depth;
};

/* Here and below, NULL stands for the real function's own code. */
static inline uint32_t inline_scope_depth(const struct inline_scope *scope)
{
	return scope ? scope->depth : 0;
}

/* The innermost scope that holds both. */
static inline const struct inline_scope *inline_scope_common(const struct inline_scope *one,
							     const struct inline_scope *other)
{
	while (one != other && one && other) {
		if (one->depth >= other->depth)
			one = one->call.scope;
		else
			other = other->call.scope;
	}
	return one == other ? one : NULL;
}
