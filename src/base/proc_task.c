#include "base/proc_task.h"

#include "base/kernel_file.h"

#include <fcntl.h>
#include <signal.h>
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
		if (!g_ascii_string_to_unsigned(name, 10, 0, INT32_MAX, &number, NULL))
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

GArray *proc_list_descriptors(void)
{
	return list_numbers("/proc/self/fd");
}

/* What follows the colon, in columns; NULL if the thread or the field is missing. */
static char **read_field(pid_t tid, const char *field)
{
	g_autofree char *text = proc_read_file(tid, "status");
	g_autofree char *label = g_strconcat("\n", field, ":\t", NULL);
	char *rest = text ? strstr(text, label) : NULL;
	if (!rest)
		return NULL;
	rest += strlen(label);
	return g_strsplit(strsep(&rest, "\n"), "\t", -1);
}

int64_t proc_status_number(pid_t tid, const char *field, int column, int64_t otherwise)
{
	g_auto(GStrv) columns = read_field(tid, field);
	int count = columns ? (int)g_strv_length(columns) : 0;
	if (count <= MAX(column, 0))
		return otherwise;
	return g_ascii_strtoll(columns[column < 0 ? count - 1 : column], NULL, 10);
}

char proc_state(pid_t tid)
{
	g_auto(GStrv) state = read_field(tid, "State");
	return state && state[0] ? state[0][0] : 'X';
}

bool proc_is_dead(pid_t tid)
{
	return strchr("ZX", proc_state(tid));
}

bool proc_stays_stopped(pid_t pid)
{
	if (proc_status_has_signal(pid, "ShdPnd", SIGCONT) ||
	    proc_status_has_signal(pid, "ShdPnd", SIGKILL))
		return false;
	g_autoptr(GArray) threads = proc_list_threads(pid);
	for (unsigned i = 0; i < threads->len; i++) {
		if (strchr("Tt", proc_state(g_array_index(threads, pid_t, i))))
			return true;
	}
	return false;
}

bool proc_has_capability(unsigned number)
{
	g_autofree char *uid_map = proc_read_file(PROC_SELF, "uid_map");
	g_auto(GStrv) mask = read_field(PROC_SELF, "CapEff");
	return (!uid_map || strstr(uid_map, "4294967295")) && mask && mask[0] &&
	       (g_ascii_strtoull(mask[0], NULL, 16) >> number & 1);
}

bool proc_status_has_signal(pid_t tid, const char *field, int signal)
{
	g_auto(GStrv) mask = read_field(tid, field);
	return mask && mask[0] && (g_ascii_strtoull(mask[0], NULL, 16) >> (signal - 1) & 1);
}
