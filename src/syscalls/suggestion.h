/* Finds the name that a mistyped word was meant to be. Private to this folder. */
#pragma once

#include <stddef.h>

struct suggestion {
	const char *typed;
	const char *nearest; /* NULL while nothing is near enough */
	size_t distance;
};

/* Both borrow their strings. */
struct suggestion suggestion_for(const char *typed);
void suggestion_consider(struct suggestion *suggestion, const char *name);
