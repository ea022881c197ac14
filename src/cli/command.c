#include "cli/command.h"

#include "symbols/name.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *printable = name_printable(line);
	fprintf(stderr, "ptflow: %s\n", printable);
}

static void exit_as_truncated(G_GNUC_UNUSED int number)
{
	static const char line[] = "ptflow: the recording or one of its binaries was truncated or "
				   "became unreadable while in use; try again\n";
	G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, line, sizeof(line) - 1);
	_exit(EXIT_FAILED);
}

void explain_truncation(void)
{
	signal(SIGBUS, exit_as_truncated);
}

bool finish_output(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return true;
	say("cannot write to standard output");
	return false;
}
