/* Command-line flags from tables, which also make the help text. */
#pragma once

#include "cli/command.h"

#include <stdbool.h>
#include <stdint.h>

struct flag {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* its name in the help, in brackets if optional; or NULL */
	const char *help;
	/* `target` is the group's, plus `offset`. */
	bool (*set)(void *target, const char *value, GError **error);
	size_t offset;
	/* In place of `set`: the target is an enum, and these name its values. Ends with NULL. */
	const char *const *choices;
};

/* `flags` ends with a zeroed entry, and so does an array of groups. */
struct flag_group {
	const char *title;
	const struct flag *flags;
	void *target;
};

struct usage {
	const char *command; /* as typed: "ptflow show" */
	const char *synopsis;
	const char *examples;
	/* The first operand ends the flags, since the rest belongs to another program. */
	bool takes_command;
};

enum { FLAGS_PARSED = -1 };

/*
 * Returns FLAGS_PARSED with the operands in `ret`; or the exit status, once the help, the
 * version or an error has been printed.
 */
int flags_parse(const struct invocation *invocation, const struct usage *usage,
		const struct flag_group *groups, char ***ret);

/* Reports a wrong use of the command, and returns the exit status for that. */
G_GNUC_PRINTF(2, 3) int usage_error(const struct usage *usage, const char *format, ...);

/* Setters for a `const char *` and a `bool`. */
bool flag_set_text(void *target, const char *value, GError **error);
bool flag_set_true(void *target, const char *value, GError **error);
/* A `const char *` that must name a folder. */
bool flag_set_folder(void *target, const char *value, GError **error);
/* A `uint64_t` of nanoseconds, above 0, from "1.5" (seconds), "500ms", "20us", "2m" and the like.
 */
bool flag_set_duration(void *target, const char *value, GError **error);

/* A `uint64_t` above 0. */
bool flag_set_count(void *target, const char *value, GError **error);
/* The same, or UINT64_MAX for "all". */
bool flag_set_count_or_all(void *target, const char *value, GError **error);
/* Adds to a `GArray *` of pid_t. Takes what pidof and pgrep print, too. */
bool flag_add_ids(void *target, const char *value, GError **error);

/* The words of a list, with commas or blanks between them. NULL if there are none. */
char **flag_split_words(const char *value, GError **error);
bool flag_parse_number(const char *value, uint64_t min, uint64_t max, uint64_t *ret,
		       GError **error);
/* Finds `value` in the NULL-terminated `choices`. */
bool flag_parse_choice(const char *value, const char *const *choices, size_t *ret, GError **error);
