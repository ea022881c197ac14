/*
 * Keeps breakpoints on the sites of every address space: hardware ones while they suffice, and
 * int3 from then on. A thread that is given to a function here is stopped.
 */
#pragma once

#include "record/ptrace/tracee.h"
#include "record/step/breakpoints.h"
#include "record/step/sites.h"

struct lookout_thread {
	struct tracee *tracee;
	struct lookout_space *space;
	struct breakpoints breakpoints;
	/* The version of its space's addresses that `breakpoints` hold. */
	unsigned version;
	/* It is being stepped, so it needs no hardware breakpoints and cannot run past an int3. */
	bool is_stepped;
	/* The lookout has interrupted it, and that stop is yet to come. */
	bool is_interrupted;
};

/* Borrows both. Without `may_plant`, some threads are not traced, and an int3 would kill them. */
struct lookout *lookout_create(struct lookup *lookup, struct intake *intake, bool may_plant);
/* For several lookups. It plants no int3, and without `sets_breakpoints` only knows the sites. */
struct lookout *lookout_create_for_triggers(const GPtrArray *lookups, struct intake *intake,
					    bool sets_breakpoints);
/* Every thread must have been removed. */
void lookout_destroy(struct lookout *lookout);

/* It shares the address space of `relative`, or has a fork of it; with NULL, a new one. */
void lookout_add_thread(struct lookout *lookout, struct lookout_thread *thread,
			const struct lookout_thread *relative, bool shares);
void lookout_remove_thread(struct lookout *lookout, struct lookout_thread *thread);

/* As sites_refresh and sites_resolve, and the breakpoints of the whole space follow. */
void lookout_refresh(struct lookout *lookout, struct lookout_thread *thread,
		     const struct perfdata_writer_trailer *trailer, bool describes);
void lookout_resolve(struct lookout *lookout, struct lookout_thread *thread, uint64_t resolver,
		     uint64_t function);
/* Before a thread goes on: brings its hardware breakpoints up to date. */
void lookout_arm(struct lookout *lookout, struct lookout_thread *thread);
/* Removes all breakpoints for good. Debug registers are cleared at each thread's next stop. */
void lookout_disarm(struct lookout *lookout);

unsigned lookout_sites_at(const struct lookout_thread *thread, uint64_t address);
/* Whether some site could not be watched. A note has said why. */
bool lookout_has_failed(const struct lookout *lookout);

/* NULL unless the thread's space has had an int3. */
const struct traps *lookout_traps(const struct lookout_thread *thread);
/*
 * Runs the instruction under the int3 at which the thread stands, while no other thread can pass
 * there. The tracer finds the thread's next stop as usual; until then it must not resume it.
 */
void lookout_step_over(struct lookout_thread *thread, uint64_t address);

/* For a crash, so these allocate nothing: removes every int3, and says if one was ever at
 * `address`. */
void lookout_abandon(const struct lookout *lookout);
bool lookout_has_planted(const struct lookout *lookout, uint64_t address);
