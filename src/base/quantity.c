#include "base/quantity.h"

#include <glib.h>
#include <string.h>

char *quantity_split(const char *text, double *number_ret)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	g_autofree char *digits = g_strndup(trimmed, strspn(trimmed, "0123456789."));
	char *end = NULL;
	*number_ret = g_ascii_strtod(digits, &end);
	return *digits && !*end ? g_strdup(g_strchug(trimmed + strlen(digits))) : NULL;
}

bool quantity_parse_duration(const char *text, uint64_t *ret)
{
	/* The micro sign and the Greek letter look alike. */
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "", 1e9 },	  { "ns", 1 },	   { "us", 1e3 },  { "\u00b5s", 1e3 },
		      { "\u03bcs", 1e3 }, { "ms", 1e6 },   { "s", 1e9 },   { "nsec", 1 },
		      { "usec", 1e3 },	  { "msec", 1e6 }, { "sec", 1e9 }, { "m", 60e9 },
		      { "min", 60e9 },	  { "h", 3600e9 } };
	double number;
	g_autofree char *unit = quantity_split(text, &number);
	for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++) {
		double ns = number * units[i].ns + 0.5;
		if (!g_ascii_strcasecmp(unit, units[i].name) && ns >= 1 && ns < 0x1p62) {
			*ret = (uint64_t)ns;
			return true;
		}
	}
	return false;
}
