/* What users of strace, ltrace and uftrace type: other spellings of our flags, and advice. */
#pragma once

#include <stdbool.h>

/* It holds only in a command that has `flag`, and no flag of its own that is spelled so. */
struct alias {
	const char *name; /* never abbreviated */
	char letter;	  /* or 0 */
	enum {
		ALIAS_SETS,	   /* `flag` to `value` */
		ALIAS_TAKES_VALUE, /* and hands it to `flag` */
		ALIAS_IS_DEFAULT,  /* asks for what ptflow does anyway */
	} kind;
	const char *flag, *value;
};

/* By its long name, or if that is NULL by its letter. NULL if there is none. */
const struct alias *habit_find_alias(const char *name, char letter);

/* What to use in place of another tool's flag (`-D`, `--inject`) or subcommand; or NULL. */
const char *habit_advice(const char *spelling);
