#include "cli/command.h"

#include "base/printable.h"
#include "cli/output.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *printable = printable_copy(line);
	fprintf(stderr, "ptflow: %s\n", printable);
}

bool command_fail(GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(G_OPTION_ERROR, G_OPTION_ERROR_FAILED, format,
						    arguments));
	va_end(arguments);
	return false;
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
	/* stdio does not keep the cause of an earlier failure, so have it happen again. */
	bool has_failed = ferror(stdout);
	if (has_failed)
		putchar('\n');
	int code = fflush(stdout) ? errno : 0;
	g_autoptr(GError) error = NULL;
	if (output_file_close(&(struct output_file){ .fd = STDOUT_FILENO },
			      !code && has_failed ? EIO : code, &error))
		return true;
	say("%s", error->message);
	return false;
}
