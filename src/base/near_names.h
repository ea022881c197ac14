/* Finds the names that a mistyped one may have been meant to be. */
#pragma once

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. INT_MAX above `limit`. */
int edit_distance(const char *wanted, const char *name, int limit);

/* Keeps the five nearest of the function names that it is offered. `wanted` may be a glob. */
struct near_names *near_names_create(const char *wanted);
void near_names_destroy(struct near_names *near);

void near_names_offer(struct near_names *near, const char *name);
/* The nearest first, with commas between them; empty if none is near. To be freed. */
char *near_names_list(const struct near_names *near);
