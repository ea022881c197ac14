#include "symbols/alias.h"

#include <string.h>

/* Old names in glibc that are shorter than the standard ones, and would win by that. */
static bool is_archaic(const char *name)
{
	static const char *const names[] = { "bcmp",   "drem",	 "dremf", "dreml",  "gamma",
					     "gammaf", "gammal", "index", "rindex", NULL };
	return g_strv_contains(names, name);
}

/* The lower the better; each trait outweighs all that follow it. */
static uint64_t penalty(const struct extent *symbol)
{
	const char *name = symbol->symbol;
	size_t length = strchrnul(name, '@') - name, underscores = strspn(name, "_");
	bool has_old_version = name[length] == '@' && name[length + 1] != '@';

	uint64_t total = symbol->is_local;
	total = total << 2 | MIN(underscores, 3);
	total = total << 1 | (symbol->is_obsolete || has_old_version || is_archaic(name));
	total = total << 32 | (uint32_t)length;
	return total << 1 | g_ascii_isupper(name[underscores]); /* _exit, not _Exit */
}

bool alias_is_better(const struct extent *one, const struct extent *other)
{
	uint64_t own = penalty(one), others = penalty(other);
	return own != others ? own < others : strcmp(one->symbol, other->symbol) < 0;
}
