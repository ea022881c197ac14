#include "cli/command.h"

#include "symbols/printable.h"

#include <stdio.h>

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *printable = printable_copy(line);
	fprintf(stderr, "ptflow: %s\n", printable);
}
