#include "record/ptrace/status_file.h"

#include "record/kernel_file.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>

/* What follows the colon, in columns; NULL if the thread or the field is missing. */
static char **read_field(pid_t tid, const char *field)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", (int)tid);
	g_autofree char *text = kernel_file_read(AT_FDCWD, path);
	const char *rest = kernel_file_field(text, field);
	g_autofree char *value = g_strndup(rest, strcspn(rest, "\n"));
	return *rest ? g_strsplit(value, "\t", -1) : NULL;
}

int64_t status_file_number(pid_t tid, const char *field, unsigned column, int64_t otherwise)
{
	g_auto(GStrv) columns = read_field(tid, field);
	if (!columns || column >= g_strv_length(columns))
		return otherwise;
	return g_ascii_strtoll(columns[column], NULL, 10);
}

bool status_file_is_dead(pid_t tid)
{
	g_auto(GStrv) state = read_field(tid, "State");
	return !state || !state[0] || state[0][0] == 'Z' || state[0][0] == 'X';
}

bool status_file_has_signal(pid_t tid, const char *field, int signal)
{
	g_auto(GStrv) mask = read_field(tid, field);
	return mask && mask[0] && (g_ascii_strtoull(mask[0], NULL, 16) >> (signal - 1) & 1);
}
