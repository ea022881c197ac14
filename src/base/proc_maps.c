#include "base/proc_maps.h"

#include "base/proc_task.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

/* PROCMAP_QUERY, from Linux 6.11 on, which older headers lack. */
struct map_query {
	uint64_t size, flags, address;
	uint64_t start, end, rights, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)
/* The lowest three bits of `rights` are PROT_READ, PROT_WRITE and PROT_EXEC. */
enum { QUERY_PROTECTION = 7, QUERY_SHARED = 8, QUERY_OR_NEXT = 0x10 };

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

static GArray *create_mappings(void)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct proc_mapping));
	g_array_set_clear_func(mappings, clear_mapping);
	return mappings;
}

GArray *proc_maps_parse(const char *text, uint32_t protection)
{
	GArray *mappings = create_mappings();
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

/* NULL if the kernel does not answer such questions. */
static GArray *query_range(int fd, uint32_t protection, uint64_t start, uint64_t end)
{
	g_autoptr(GArray) mappings = create_mappings();
	while (start < end) {
		char name[PATH_MAX] = "";
		struct map_query query = { sizeof(query), QUERY_OR_NEXT, start,
					   .name_size = sizeof(name), .name = (uintptr_t)name };
		if (ioctl(fd, MAP_QUERY, &query) < 0)
			return errno == ENOENT ? g_steal_pointer(&mappings) : NULL;
		start = query.end;
		if (query.start >= end || (query.rights & protection) != protection)
			continue;
		struct proc_mapping mapping = {
			.start = query.start,
			.size = query.end - query.start,
			.protection = query.rights & QUERY_PROTECTION,
			.flags = query.rights & QUERY_SHARED ? MAP_SHARED : MAP_PRIVATE,
			.offset = query.offset,
			.major = query.major,
			.minor = query.minor,
			.inode = query.inode,
			.path = name_as_the_kernel_does(name),
		};
		g_array_append_val(mappings, mapping);
	}
	return g_steal_pointer(&mappings);
}

/* The kernel makes the text as it is read, and new mappings tend to come early in it. */
static GArray *scan_range(FILE *file, uint32_t protection, uint64_t start, uint64_t end)
{
	GArray *mappings = create_mappings();
	char *line = NULL;
	size_t capacity = 0;
	while (getline(&line, &capacity, file) > 0) {
		char *rest = line;
		if (take_number(&rest, 16) >= end)
			break;
		line[strcspn(line, "\n")] = '\0';
		struct proc_mapping mapping;
		if (take_number(&rest, 16) > start && parse_mapping(line, protection, &mapping))
			g_array_append_val(mappings, mapping);
	}
	free(line);
	return mappings;
}

GArray *proc_maps_read_range(pid_t tid, uint32_t protection, uint64_t start, uint64_t size)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/maps", (int)tid);
	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	uint64_t end = start + MIN(size, UINT64_MAX - start);
	GArray *mappings = query_range(fileno(file), protection, start, end)
				   ?: scan_range(file, protection, start, end);
	fclose(file);
	return mappings;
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
