/*
 * Matches what a user typed against the names of functions, for every flag that takes one. Of all
 * the functions that fit a pattern, it means those that fit best.
 */
#pragma once

#include <glib.h>

/* From the loosest to the closest. */
enum fit {
	FIT_NONE,
	/* A glob over a signature, a mangled name or an internal alias such as `__libc_malloc`. */
	FIT_GLOB_HIDDEN,
	/* A glob over what follows a `::`. */
	FIT_GLOB_SUFFIX,
	FIT_GLOB,
	/* `parse()` for a `parse` with other parameters, or unknown ones. */
	FIT_EMPTY_PARENTHESES,
	/* What follows a `::`, in any of the spellings below. */
	FIT_SUFFIX,
	/* The short name or the signature, however it is spaced. */
	FIT_SHORT,
	/* The name in any name_style; also that of a clone such as `f.isra.0`. */
	FIT_EXACT,
};

struct pattern *pattern_create(const char *text);
void pattern_destroy(struct pattern *pattern);
const char *pattern_text(const struct pattern *pattern);

/* Each gives FIT_NONE for a fit below `least`, which saves work. */
enum fit pattern_fit(const struct pattern *pattern, const char *symbol, enum fit least);
/* For one of a file's catalog_symbols, which tell whether it is an internal alias. */
enum fit pattern_fit_alias(const struct pattern *pattern, const GArray *symbols, unsigned index,
			   enum fit least);
/* The best fit among the `symbols` that a file defines and the names that it `imports`. */
enum fit pattern_best_fit(const struct pattern *pattern, const GArray *symbols,
			  const GPtrArray *imports, enum fit least);

/*
 * The end of a message that nothing matched, to be freed: the `nearest` names unless that is empty,
 * and a hint if `text` looks like a regular expression. It may be empty.
 */
char *pattern_advice(const char *text, const char *nearest);
