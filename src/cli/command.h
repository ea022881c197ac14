/* A subcommand, and how it talks to the user. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* ptflow's own exit statuses. A command that it runs passes its status through. */
enum exit_status {
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

struct invocation {
	char **all; /* argv as given */
	/* From the subcommand's name on, or from the program's if there is none. */
	int count;
	char **arguments;
};

/* Each returns the exit status. */
int command_trace(const struct invocation *invocation);
int command_record(const struct invocation *invocation);
int command_show(const struct invocation *invocation);
int command_report(const struct invocation *invocation);
int command_diff(const struct invocation *invocation);
int command_browse(const struct invocation *invocation);
int command_info(const struct invocation *invocation);
int command_export(const struct invocation *invocation);
int command_doctor(const struct invocation *invocation);

/* Prints `ptflow: ` and one line to standard error. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);
/* Sets an error for the user to read, and returns false. */
G_GNUC_PRINTF(2, 3) bool command_fail(GError **error, const char *format, ...);
/* From now on, a mapped file that shrinks under the reader ends ptflow with an explanation. */
void explain_truncation(void);
/* Flushes standard output. If any of it could not be written, says so and returns false. */
bool finish_output(void);
