/* The globs of --path, and the paths that they mean. docs/viewing.md gives the rules. */
#pragma once

#include <stdbool.h>

struct path_patterns;

struct path_patterns *path_patterns_create(void);
void path_patterns_destroy(struct path_patterns *patterns);
/* Follows symbolic links in the glob at once, before a traced program can change them. */
void path_patterns_add(struct path_patterns *patterns, const char *glob);

/* For a path as path_resolve() gives it, or the kernel. */
bool path_patterns_match(const struct path_patterns *patterns, const char *text);
/* For a path as the program wrote it. */
bool path_patterns_match_spelling(const struct path_patterns *patterns, const char *path);

/*
 * `path` as seen from `directory`, without `.`, `..` and spare slashes, by its text alone. It stays
 * relative if `directory` is NULL or relative. The caller frees it.
 */
char *path_resolve(const char *directory, const char *path);
