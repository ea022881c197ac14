#include "syscalls/suggestion.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 40 };

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, MAX_NAME_LENGTH);
	size_t b_length = strnlen(b, MAX_NAME_LENGTH);
	size_t cost[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			bool differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
			size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

			best = MIN(best, cost[i - 1][j - 1] + differ);
			if (i > 1 && j > 1 &&
			    g_ascii_tolower(a[i - 1]) == g_ascii_tolower(b[j - 2]) &&
			    g_ascii_tolower(a[i - 2]) == g_ascii_tolower(b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

struct suggestion suggestion_for(const char *typed)
{
	return (struct suggestion){ .typed = typed, .distance = strlen(typed) / 3 + 2 };
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
	size_t distance = edit_distance(suggestion->typed, name);

	if (distance < suggestion->distance && distance < strlen(name)) {
		suggestion->nearest = name;
		suggestion->distance = distance;
	}
}
