#include "record/target/program_files.h"

#include "base/proc_maps.h"
#include "record/core/error.h"

#include <stdlib.h>
#include <string.h>

static char *real_path(const char *path)
{
	char real[PATH_MAX];
	return path && realpath(path, real) ? g_strdup(real) : NULL;
}

static pid_t first_task(const struct target *target)
{
	return g_array_index(target->pids->len ? target->pids : target->tids, pid_t, 0);
}

static char *find_program(const struct target *target, const char *command)
{
	g_autofree char *path = target->kind == TARGET_COMMAND
					? g_find_program_in_path(command)
					: g_strdup_printf("/proc/%d/exe", first_task(target));
	return real_path(path);
}

/* Lines that each hold at most one path. */
static char *list_libraries(const struct target *target, const char *program)
{
	char *text = NULL;
	if (target->kind == TARGET_COMMAND) {
		const char *argv[] = { "ldd", program, NULL };
		g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "LD_PRELOAD");
		g_spawn_sync(NULL, (char **)argv, environment,
			     G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &text,
			     NULL, NULL, NULL);
	} else {
		g_autoptr(GArray) mappings = proc_maps_read(first_task(target), PROT_NONE);
		GString *paths = g_string_new(NULL);
		for (unsigned i = 0; mappings && i < mappings->len; i++)
			g_string_append_printf(
				paths, "%s\n",
				g_array_index(mappings, struct proc_mapping, i).path);
		text = g_string_free(paths, false);
	}
	return text ? text : g_strdup("");
}

/* `libc` names libc.so.6 and libc-2.31.so, but neither libcap.so nor libc-client.so. */
static bool is_named(const char *path, const char *name)
{
	const char *base = strrchr(path, '/') + 1;
	if (!g_str_has_prefix(base, name))
		return false;
	const char *rest = base + strlen(name);
	return !*rest || *rest == '.' || (*rest == '-' && g_ascii_isdigit(rest[1]));
}

static char *find_library(const struct target *target, const char *program, const char *name,
			  GError **error)
{
	g_autofree char *listing = list_libraries(target, program);
	g_auto(GStrv) lines = g_strsplit(listing, "\n", -1);
	g_autoptr(GString) known = g_string_new(strrchr(program, '/') + 1);
	for (char **line = lines; *line; line++) {
		char *path = strchr(*line, '/');
		if (!path)
			continue;
		char *address = strstr(path, " (0x");
		if (address)
			*address = '\0';
		char *found = is_named(path, name) ? real_path(path) : NULL;
		if (found)
			return found;
		const char *base = strrchr(path, '/') + 1;
		if (strstr(base, ".so") && !strstr(known->str, base))
			g_string_append_printf(known, ", %s", base);
	}
	char *nearby = real_path(name);
	if (!nearby)
		record_reject(error,
			      "'%s' is none of %s; give the path of a library that is loaded later",
			      name, known->str);
	return nearby;
}

char *program_files_find(const struct target *target, const char *command, const char *name,
			 GError **error)
{
	if (name && strchr(name, '/')) {
		char *path = real_path(name);
		if (!path)
			record_reject(error, "cannot find %s: %s", name, g_strerror(errno));
		return path;
	}
	g_autofree char *program = find_program(target, command);
	if (!program) {
		record_reject(error, "cannot find the target's program; name its file with @ PATH");
		return NULL;
	}
	if (!name || is_named(program, name))
		return g_steal_pointer(&program);
	return find_library(target, program, name, error);
}
