#include "cli/command.h"

#include "symbols/name.h"

#include <stdio.h>

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *printable = name_printable(line);
	fprintf(stderr, "ptflow: %s\n", printable);
}

bool finish_output(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return true;
	say("cannot write to standard output");
	return false;
}
