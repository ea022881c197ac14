#include "base/proc_task.h"

#include "base/kernel_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

char *proc_read_file(pid_t tid, const char *name)
{
	char path[64];
	if (tid == PROC_SELF)
		snprintf(path, sizeof(path), "/proc/self/%s", name);
	else
		snprintf(path, sizeof(path), "/proc/%d/%s", (int)tid, name);
	return kernel_file_read(AT_FDCWD, path);
}

bool proc_read_status(pid_t tid, struct proc_status *ret)
{
	g_autofree char *status = proc_read_file(tid, "status");
	if (!status)
		return false;
	char state = *kernel_file_field(status, "State");
	*ret = (struct proc_status){
		.pid = (pid_t)g_ascii_strtoll(kernel_file_field(status, "Tgid"), NULL, 10),
		.is_dead = state == 'Z' || state == 'X',
	};
	return ret->pid > 0;
}

char *proc_read_name(pid_t tid)
{
	char *name = proc_read_file(tid, "comm");
	if (name && g_str_has_suffix(name, "\n"))
		name[strlen(name) - 1] = '\0';
	return name;
}

static GArray *list_numbers(const char *path)
{
	GArray *ids = g_array_new(false, false, sizeof(pid_t));
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		guint64 number = 0;
		if (!g_ascii_string_to_unsigned(name, 10, 1, INT32_MAX, &number, NULL))
			continue;
		pid_t id = (pid_t)number;
		g_array_append_val(ids, id);
	}
	return ids;
}

GArray *proc_list_processes(void)
{
	return list_numbers("/proc");
}

GArray *proc_list_threads(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", (int)pid);
	return list_numbers(path);
}

/* What follows the colon, in columns; NULL if the thread or the field is missing. */
static char **read_field(pid_t tid, const char *field)
{
	g_autofree char *text = proc_read_file(tid, "status");
	const char *rest = kernel_file_field(text, field);
	g_autofree char *value = g_strndup(rest, strcspn(rest, "\n"));
	return *rest ? g_strsplit(value, "\t", -1) : NULL;
}

int64_t proc_status_number(pid_t tid, const char *field, unsigned column, int64_t otherwise)
{
	g_auto(GStrv) columns = read_field(tid, field);
	if (!columns || column >= g_strv_length(columns))
		return otherwise;
	return g_ascii_strtoll(columns[column], NULL, 10);
}

bool proc_is_dead(pid_t tid)
{
	struct proc_status status;
	return !proc_read_status(tid, &status) || status.is_dead;
}

bool proc_has_capability(unsigned number)
{
	g_autofree char *uid_map = proc_read_file(PROC_SELF, "uid_map");
	g_auto(GStrv) mask = read_field(PROC_SELF, "CapEff");
	return (!uid_map || strstr(uid_map, "4294967295")) && mask &&
	       (g_ascii_strtoull(mask[0], NULL, 16) >> number & 1);
}

bool proc_status_has_signal(pid_t tid, const char *field, int signal)
{
	g_auto(GStrv) mask = read_field(tid, field);
	return mask && mask[0] && (g_ascii_strtoull(mask[0], NULL, 16) >> (signal - 1) & 1);
}
