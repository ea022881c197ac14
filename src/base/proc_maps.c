#include "base/proc_maps.h"

#include "base/proc_task.h"

#include <string.h>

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
static bool parse_mapping(char *line, uint32_t protection, struct proc_mapping *ret)
{
	ret->start = take_number(&line, 16);
	uint64_t end = take_number(&line, 16);
	/* The vsyscall page, at the top of the kernel's half, is emulated and never runs. */
	if (end <= ret->start || ret->start > INT64_MAX || strnlen(line, 4) < 4)
		return false;
	ret->size = end - ret->start;
	ret->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
			  (line[2] == 'x' ? PROT_EXEC : 0);
	if ((ret->protection & protection) != protection)
		return false;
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
	g_free(((struct proc_mapping *)mapping)->path);
}

GArray *proc_maps_parse(const char *text, uint32_t protection)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct proc_mapping));
	g_array_set_clear_func(mappings, clear_mapping);
	g_autofree char *copy = g_strdup(text);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		struct proc_mapping mapping;
		if (parse_mapping(line, protection, &mapping))
			g_array_append_val(mappings, mapping);
	}
	return mappings;
}

GArray *proc_maps_read(pid_t tid, uint32_t protection)
{
	g_autofree char *text = proc_read_file(tid, "maps");
	return text ? proc_maps_parse(text, protection) : NULL;
}

const struct proc_mapping *proc_maps_find(const GArray *mappings, uint64_t address)
{
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(mappings, struct proc_mapping, i);
		if (address - mapping->start < mapping->size)
			return mapping;
	}
	return NULL;
}
