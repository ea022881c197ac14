#include "record/target/proc_task.h"

#include "record/kernel_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static char *read_task_file(pid_t tid, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", (int)tid, name);
	return kernel_file_read(AT_FDCWD, path);
}

bool proc_read_status(pid_t tid, struct proc_status *ret)
{
	g_autofree char *status = read_task_file(tid, "status");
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
	char *name = read_task_file(tid, "comm");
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

/* Reads a number and the separator after it. */
static uint64_t take_number(char **text, unsigned base)
{
	uint64_t number = g_ascii_strtoull(*text, text, base);
	*text += **text != '\0';
	return number;
}

static char *name_as_the_kernel_does(const char *text)
{
	if (!*text || g_str_has_prefix(text, "[anon:"))
		return g_strdup("//anon");
	g_auto(GStrv) lines = g_strsplit(text, "\\012", -1);
	return g_strjoinv("\n", lines);
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
static bool parse_mapping(char *line, struct perfdata_writer_mapping *ret)
{
	ret->start = take_number(&line, 16);
	uint64_t end = take_number(&line, 16);
	/* The vsyscall page, at the top of the kernel's half, is emulated and never runs. */
	if (end <= ret->start || ret->start > INT64_MAX || strnlen(line, 4) < 4 || line[2] != 'x')
		return false;
	ret->size = end - ret->start;
	ret->protection =
		(line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) | PROT_EXEC;
	ret->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += 4;
	ret->offset = take_number(&line, 16);
	ret->major = (uint32_t)take_number(&line, 16);
	ret->minor = (uint32_t)take_number(&line, 16);
	ret->inode = take_number(&line, 10);
	ret->path = name_as_the_kernel_does(g_strchug(line));
	return true;
}

static void clear_mapping(void *mapping)
{
	g_free(((struct perfdata_writer_mapping *)mapping)->path);
}

GArray *proc_parse_mappings(const char *text)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct perfdata_writer_mapping));
	g_array_set_clear_func(mappings, clear_mapping);
	g_autofree char *copy = g_strdup(text);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		struct perfdata_writer_mapping mapping;
		if (parse_mapping(line, &mapping))
			g_array_append_val(mappings, mapping);
	}
	return mappings;
}

GArray *proc_read_mappings(pid_t tid)
{
	g_autofree char *text = read_task_file(tid, "maps");
	return text ? proc_parse_mappings(text) : NULL;
}

void proc_describe_thread(struct intake *intake, const struct perfdata_writer_trailer *trailer)
{
	g_autofree char *name = proc_read_name((pid_t)trailer->tid);
	union perfdata_built_record record;
	if (name)
		intake_add_record(intake, perfdata_build_comm(name, false, trailer, &record));
}
