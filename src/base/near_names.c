#include "base/near_names.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT = 5, COMPARED_MAX = 128, EDITS_MAX = 3 };

struct near_names {
	/* Without a glob's stars, template arguments or a parameter list. */
	char *wanted;
	struct near_name {
		char *name;
		int distance;
	} kept[KEPT + 1];
	unsigned count;
};

struct near_names *near_names_create(const char *wanted)
{
	struct near_names *near = g_new0(struct near_names, 1);
	wanted += strspn(wanted, "*");
	near->wanted = g_strndup(wanted, MIN(strcspn(wanted, "*(<"), COMPARED_MAX));
	return near;
}

void near_names_destroy(struct near_names *near)
{
	for (unsigned i = 0; i < near->count; i++)
		g_free(near->kept[i].name);
	g_free(near->wanted);
	g_free(near);
}

static bool are_alike(char a, char b)
{
	return g_ascii_tolower(a) == g_ascii_tolower(b);
}

int edit_distance(const char *wanted, const char *name, int limit)
{
	int length = (int)strlen(wanted), name_length = (int)strlen(name);
	if (length > COMPARED_MAX || abs(length - name_length) > limit)
		return INT_MAX;
	int rows[3][COMPARED_MAX + 1] = { 0 };
	for (int j = 0; j <= length; j++)
		rows[0][j] = j;
	for (int i = 1; i <= name_length; i++) {
		int *row = rows[i % 3];
		const int *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		row[0] = i;
		for (int j = 1; j <= length; j++) {
			bool differs = !are_alike(name[i - 1], wanted[j - 1]);
			row[j] = MIN(above[j - 1] + differs, MIN(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && are_alike(name[i - 1], wanted[j - 2]) &&
			    are_alike(name[i - 2], wanted[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	int edits = rows[name_length % 3][length];
	return edits <= limit ? edits : INT_MAX;
}

/* To the name without its parameters, or to what follows any `::` in it. */
static int distance_to(const char *wanted, const char *name)
{
	const char *open = strrchr(name, '(');
	g_autofree char *bare = g_strndup(name, open ? (size_t)(open - name) : strlen(name));
	int limit = CLAMP((int)strlen(wanted) / 3, 1, EDITS_MAX);
	int best = edit_distance(wanted, name, limit);
	for (const char *at = bare; at;) {
		int distance = edit_distance(wanted, at, limit);
		best = MIN(best, distance);
		const char *scope = strstr(at, "::");
		at = scope ? scope + strlen("::") : NULL;
	}
	if (best == INT_MAX && strlen(wanted) > 2 && strcasestr(name, wanted))
		return EDITS_MAX + (int)strlen(name);
	return best;
}

static int compare(const void *one, const void *other)
{
	const struct near_name *a = one, *b = other;
	return a->distance != b->distance ? a->distance - b->distance : strcmp(a->name, b->name);
}

void near_names_offer(struct near_names *near, const char *name)
{
	int distance = distance_to(near->wanted, name);
	if (distance == INT_MAX)
		return;
	for (unsigned i = 0; i < near->count; i++)
		if (g_str_equal(near->kept[i].name, name))
			return;
	near->kept[near->count++] = (struct near_name){ g_strdup(name), distance };
	qsort(near->kept, near->count, sizeof(near->kept[0]), compare);
	if (near->count > KEPT)
		g_free(near->kept[--near->count].name);
}

char *near_names_list(const struct near_names *near)
{
	GString *list = g_string_new(NULL);
	for (unsigned i = 0; i < near->count; i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "", near->kept[i].name);
	return g_string_free(list, false);
}
