/*
 * Watches a tracer's threads for the functions and lines of --trigger, and asks for a snapshot
 * while the thread that arrived stands still. It retires once no more snapshots are wanted.
 */
#pragma once

#include "record/intake/intake.h"
#include "record/ptrace/tracer.h"
#include "symbols/lookup.h"

struct sentry_setup {
	/* Of struct lookup, and of the cause (char *) that each gives a snapshot. */
	const GPtrArray *lookups, *causes;
	struct intake *intake;
	/* Threads are stepped, so addresses are compared and no breakpoint is set. */
	bool compares;
	/* No trace shows the callers, so the stack is unwound. */
	bool unwinds;
	/* Brings the recording up to the present, and returns the time. */
	uint64_t (*catch_up)(void *context);
	void *context;
};

/* Borrows what `setup` refers to. */
struct sentry *sentry_create(const struct sentry_setup *setup);
void sentry_destroy(struct sentry *sentry);

/* With breakpoints, takes every stop. True if the sentry caused it; no signal is then delivered. */
bool sentry_take_stop(struct sentry *sentry, const struct tracer_stop *stop);
/* With `compares`, takes every stop, after the stepper. */
void sentry_take_step(struct sentry *sentry, const struct tracer_stop *stop, bool is_stepped);
/* Removes the breakpoints. Call it before detaching, and pass on the stops that detaching makes. */
void sentry_retire(struct sentry *sentry);

/* Whether some process has the libraries that it starts with. */
bool sentry_has_seen_libraries(const struct sentry *sentry);
/* Whether some address could not be watched. A note has said why. */
bool sentry_has_failed(const struct sentry *sentry);
