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
