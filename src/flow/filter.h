/*
 * Which events are shown. A gap always is, and a frame's call and return are shown together or not
 * at all.
 */
#pragma once

#include "flow/event.h"

/* Zeroed shows everything. Lists are NULL-terminated, or NULL. */
struct flow_filter {
	/* Only threads in these cgroups or below them. */
	char **cgroups;
	/* Only what happens under these functions, and in the threads that start meanwhile. */
	char **from;
	/* Only the first so many of those calls, unless it is 0. */
	uint64_t from_count;
	/* The recorder has kept to `from` already, and the frames above are there to be seen. */
	bool keeps_callers;
	/* An event's depth becomes the number of shown frames around it. */
	bool renumbers;
};

/* NULL if everything is shown. What `filter` points to must outlive the result. */
struct sieve *sieve_create(const struct flow_filter *filter);
void sieve_destroy(struct sieve *sieve);

/* Takes each batch in turn. */
void sieve_apply(struct sieve *sieve, struct flow_batch *batch);
/* At the end: a line, to be freed, if `from` named nothing that ran; else NULL. */
char *sieve_explain_miss(const struct sieve *sieve);
