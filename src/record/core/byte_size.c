#include "record/core/byte_size.h"

#include "base/quantity.h"

#include <glib.h>
#include <string.h>

/* 0 if it is none. */
static uint64_t unit_of(const char *suffix)
{
	static const char letters[] = "BKMGT";
	const char *letter = strchr(letters, g_ascii_toupper(*suffix));
	if (!letter)
		return 0;
	const char *rest = suffix + 1;
	bool spelled_out = !g_ascii_strcasecmp(rest, "B") || !g_ascii_strcasecmp(rest, "iB");
	if (*rest && (letter == letters || !spelled_out))
		return 0;
	return UINT64_C(1) << (10 * (letter - letters));
}

bool byte_size_parse(const char *text, uint64_t bare_unit, uint64_t limit, uint64_t *ret)
{
	double number;
	g_autofree char *suffix = quantity_split(text, &number);
	if (!suffix || (!*suffix && strchr(text, '.')))
		return false;
	uint64_t unit = *suffix ? unit_of(suffix) : bare_unit;
	double bytes = number * (double)unit;
	if (!unit || bytes > (double)limit)
		return false;
	*ret = (uint64_t)bytes + ((double)(uint64_t)bytes < bytes);
	return true;
}
