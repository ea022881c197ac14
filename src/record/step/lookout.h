/*
 * Keeps breakpoints on the sites of every address space: hardware ones while they suffice, and
 * int3 from then on. A thread that is given to a function here is stopped.
 */
#pragma once

#include "record/ptrace/tracer.h"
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
	/* The IFUNC resolver that it is to be stepped through, or 0, and the stack pointer on
	 * entry. */
	uint64_t resolver, resolver_stack;
	/* It is not being stepped otherwise, and a step for the lookout's sake is under way. */
	bool is_scouting;
};

/* Borrows both. Without `may_plant`, some threads are not traced, and an int3 would kill them. */
struct lookout *lookout_create(struct lookup *lookup, struct intake *intake, bool may_plant);
/* For several lookups. It plants no int3, and without `sets_breakpoints` only knows the sites. */
struct lookout *lookout_create_for_triggers(const GPtrArray *lookups, struct intake *intake,
					    bool sets_breakpoints);
/* Every thread must have been removed. */
void lookout_destroy(struct lookout *lookout);

/* These three add a thread whose `tracee` is set. After an exec, it has a new address space. */
void lookout_add_alone(struct lookout *lookout, struct lookout_thread *thread);
/* At the parent's TRACER_CLONE stop. */
void lookout_add_child(struct lookout *lookout, struct lookout_thread *thread,
		       const struct lookout_thread *parent);
/* For one that was there before. Returns whether its address space is new. */
bool lookout_add_found(struct lookout *lookout, struct lookout_thread *thread);
/* Any thread of the process, or NULL. */
const struct lookout_thread *lookout_find_process(const struct lookout *lookout, pid_t pid);
void lookout_remove_thread(struct lookout *lookout, struct lookout_thread *thread);

/* As sites_refresh, and the breakpoints of the whole space follow. */
void lookout_refresh(struct lookout *lookout, struct lookout_thread *thread,
		     const struct perfdata_writer_trailer *trailer, bool describes);
/* The thread is about to run the instruction at rip. Follows IFUNCs, and returns the sites there.
 */
unsigned lookout_arrive(struct lookout *lookout, struct lookout_thread *thread,
			const struct user_regs_struct *registers);
/* At each stop: undoes what an interrupt of the lookout's did to a syscall. */
void lookout_take_stop(struct lookout_thread *thread, const struct tracer_stop *stop);
/* Before a thread goes on: brings its hardware breakpoints up to date. */
void lookout_arm(struct lookout *lookout, struct lookout_thread *thread);
/* Removes all breakpoints for good. Debug registers are cleared at each thread's next stop. */
void lookout_disarm(struct lookout *lookout);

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
