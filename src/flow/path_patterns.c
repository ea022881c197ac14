#include "flow/path_patterns.h"

#include <fnmatch.h>
#include <glib.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct path_patterns {
	/* Of char *: globs as typed, globs for whole paths, and globs for a path's last part. */
	GPtrArray *typed, *whole, *last_parts;
};

char *path_resolve(const char *directory, const char *path)
{
	bool has_directory = directory && *path != '/' && strlen(directory) < PATH_MAX;
	g_autofree char *joined =
		g_strconcat(has_directory ? directory : "", has_directory ? "/" : "", path, NULL);
	if (*joined == '/')
		return g_canonicalize_filename(joined + strspn(joined, "/"), "/");
	g_auto(GStrv) parts = g_strsplit(joined, "/", -1);
	g_autoptr(GPtrArray) kept = g_ptr_array_new();
	for (char **part = parts; *part; part++) {
		if (g_str_equal(*part, "..") && kept->len &&
		    !g_str_equal(kept->pdata[kept->len - 1], ".."))
			g_ptr_array_remove_index(kept, kept->len - 1);
		else if (**part && !g_str_equal(*part, "."))
			g_ptr_array_add(kept, *part);
	}
	if (!kept->len)
		return g_strdup(".");
	g_ptr_array_add(kept, NULL);
	return g_strjoinv("/", (char **)kept->pdata);
}

/* The glob that matches `text` alone. */
static char *escape(const char *text)
{
	GString *glob = g_string_new(NULL);
	for (; *text; text++) {
		if (strchr("*?[\\", *text))
			g_string_append_c(glob, '\\');
		g_string_append_c(glob, *text);
	}
	return g_string_free(glob, false);
}

/* Takes `glob`. */
static void add_whole(struct path_patterns *patterns, char *glob, bool is_folder)
{
	if (is_folder)
		g_ptr_array_add(patterns->whole, g_build_filename(glob, "*", NULL));
	g_ptr_array_add(patterns->whole, glob);
}

/* The kernel names a descriptor without symbolic links, so resolve as much as exists. */
static void add_real_path(struct path_patterns *patterns, const char *glob, bool is_folder)
{
	g_autofree char *start = g_strdup(glob);
	char real[PATH_MAX];
	while (!realpath(*start ? start : *glob == '/' ? "/" : ".", real)) {
		if (!*start)
			return;
		char *slash = strrchr(start, '/');
		*(slash ? slash : start) = '\0';
	}
	const char *rest = glob + strlen(start);
	g_autofree char *directory = escape(real);
	add_whole(patterns, path_resolve(directory, rest + strspn(rest, "/")), is_folder);
}

void path_patterns_add(struct path_patterns *patterns, const char *glob)
{
	bool is_folder = g_str_has_suffix(glob, "/");
	bool is_anchored = *glob == '/' || g_str_has_prefix(glob, "./") ||
			   g_str_has_prefix(glob, "../") || g_str_equal(glob, ".") ||
			   g_str_equal(glob, "..");
	g_autofree char *plain = path_resolve(NULL, glob);
	g_ptr_array_add(patterns->typed, g_strdup(glob));
	add_whole(patterns, g_strdup(plain), is_folder);
	add_real_path(patterns, glob, is_folder);
	if (!is_anchored && strchr(glob, '/'))
		add_whole(patterns, g_strconcat("*/", plain, NULL), is_folder);
	else if (!is_anchored)
		g_ptr_array_add(patterns->last_parts, g_strdup(glob));
}

struct path_patterns *path_patterns_create(void)
{
	struct path_patterns *patterns = g_new(struct path_patterns, 1);
	*patterns = (struct path_patterns){ g_ptr_array_new_with_free_func(g_free),
					    g_ptr_array_new_with_free_func(g_free),
					    g_ptr_array_new_with_free_func(g_free) };
	return patterns;
}

void path_patterns_destroy(struct path_patterns *patterns)
{
	if (!patterns)
		return;
	g_ptr_array_unref(patterns->typed);
	g_ptr_array_unref(patterns->whole);
	g_ptr_array_unref(patterns->last_parts);
	g_free(patterns);
}

/* A name such as `[id].js` is a glob that does not match itself. */
static bool matches_any(const GPtrArray *globs, const char *text)
{
	for (unsigned i = 0; i < globs->len; i++) {
		if (g_str_equal(globs->pdata[i], text) || !fnmatch(globs->pdata[i], text, 0))
			return true;
	}
	return false;
}

/* Without the `<char 1:3>` that -yy puts after a device, or the ` (deleted)` before that. */
static char *copy_without_device(const char *text)
{
	const char *end = g_str_has_suffix(text, ">") ? strrchr(text, '<') : NULL;
	if (!end || !(g_str_has_prefix(end, "<char ") || g_str_has_prefix(end, "<block ")))
		return g_strdup(text);
	char *path = g_strndup(text, (size_t)(end - text));
	if (g_str_has_suffix(path, " (deleted)"))
		*strrchr(path, ' ') = '\0';
	return path;
}

bool path_patterns_match(const struct path_patterns *patterns, const char *text)
{
	g_autofree char *path = copy_without_device(text);
	const char *slash = strrchr(path, '/');
	return matches_any(patterns->whole, path) ||
	       matches_any(patterns->last_parts, slash ? slash + 1 : path);
}

bool path_patterns_match_spelling(const struct path_patterns *patterns, const char *path)
{
	return matches_any(patterns->typed, path);
}
