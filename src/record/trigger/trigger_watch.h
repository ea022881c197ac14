/*
 * Watches a tracer's threads for the functions and lines of --trigger, and asks for a snapshot
 * while the thread that arrived stands still.
 */
#pragma once

#include "record/ptrace/tracer.h"
#include "record/sink/sink.h"
#include "symbols/lookup.h"

struct trigger_watch_setup {
	/* Of struct lookup, and of the cause (char *) that each gives a snapshot. */
	const GPtrArray *lookups, *causes;
	/* Of uint64_t, for each lookup: the nanoseconds that a call must take, or 0 for its entry.
	 */
	const GArray *durations;
	struct sink *sink;
	/* Threads are stepped, so addresses are compared and no breakpoint is set. */
	bool compares;
	/* No trace shows the callers, so the stack is unwound. */
	bool unwinds;
	/* Brings the recording up to the present, and returns the time. */
	uint64_t (*catch_up)(void *context);
	void *context;
};

/* Borrows what `setup` refers to. */
struct trigger_watch *trigger_watch_create(const struct trigger_watch_setup *setup);
void trigger_watch_destroy(struct trigger_watch *watch);

/* With breakpoints, takes every stop. True if the watch caused it; no signal is then delivered. */
bool trigger_watch_take_stop(struct trigger_watch *watch, const struct tracer_stop *stop);
/* With `compares`, takes every stop, after the stepper. */
void trigger_watch_take_step(struct trigger_watch *watch, const struct tracer_stop *stop,
			     bool is_stepped);
/* Removes the breakpoints. Call it before detaching, and pass on the stops that detaching makes. */
void trigger_watch_disarm(struct trigger_watch *watch);

/* Whether some process has the libraries that it starts with. */
bool trigger_watch_has_seen_libraries(const struct trigger_watch *watch);
/* Whether some address could not be watched. A note has said why. */
bool trigger_watch_has_failed(const struct trigger_watch *watch);
