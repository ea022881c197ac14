/*
 * Keeps breakpoints on the sites of every address space: hardware ones while they suffice, and
 * int3 from then on. A thread that is given to a function here is stopped.
 */
#pragma once

#include "record/breakpoints/hw_breakpoints.h"
#include "record/breakpoints/sites.h"
#include "record/ptrace/tracer.h"

struct breakpoint_thread {
	struct tracee *tracee;
	struct breakpoint_space *space;
	struct hw_breakpoints breakpoints;
	/* The version of its space's addresses that `breakpoints` hold. */
	unsigned version;
	/* It is being stepped, so it needs no hardware breakpoints and cannot run past an int3. */
	bool is_stepped;
	/* We have interrupted it, and that stop is yet to come. */
	bool is_interrupted;
	/* The IFUNC resolver that it is to be stepped through, or 0, and the stack pointer on
	 * entry. */
	uint64_t resolver, resolver_stack;
	/* A step that only the breakpoint set needs is under way.
	 */
	bool has_own_step;
};

/* Borrows both. Without `may_plant`, some threads are not traced, and an int3 would kill them. */
struct breakpoint_set *breakpoint_set_create(struct lookup *lookup, struct sink *sink,
					     bool may_plant);
/* For several lookups. It plants no int3, and without `sets_breakpoints` only knows the sites. */
struct breakpoint_set *breakpoint_set_create_for_triggers(const GPtrArray *lookups,
							  struct sink *sink, bool sets_breakpoints);
/* Every thread must have been removed. */
void breakpoint_set_destroy(struct breakpoint_set *breakpoints);

/* These three add a thread whose `tracee` is set. After an exec, it has a new address space. */
void breakpoint_set_add_alone(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread);
/* At the parent's TRACER_CLONE stop. */
void breakpoint_set_add_child(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread,
			      const struct breakpoint_thread *parent);
/* For one that was there before. Returns whether its address space is new. */
bool breakpoint_set_add_found(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread);
/* Any thread of the process, or NULL. */
const struct breakpoint_thread *
breakpoint_set_find_process(const struct breakpoint_set *breakpoints, pid_t pid);
void breakpoint_set_remove_thread(struct breakpoint_set *breakpoints,
				  struct breakpoint_thread *thread);

/* As sites_refresh, and the breakpoints of the whole space follow. */
void breakpoint_set_refresh(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread,
			    const struct perfdata_writer_trailer *trailer, bool describes);
/* The thread is about to run the instruction at rip. Follows IFUNCs, and returns the sites there.
 */
unsigned breakpoint_set_arrive(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread,
			       const struct user_regs_struct *registers);
/* At each stop: undoes what our interrupt did to a syscall. */
void breakpoint_set_take_stop(struct breakpoint_thread *thread, const struct tracer_stop *stop);
/* Before a thread goes on: brings its hardware breakpoints up to date. */
void breakpoint_set_arm(struct breakpoint_set *breakpoints, struct breakpoint_thread *thread);
/* Removes all breakpoints for good. Debug registers are cleared at each thread's next stop. */
void breakpoint_set_disarm(struct breakpoint_set *breakpoints);

/* Whether some site could not be watched. A note has said why. */
bool breakpoint_set_has_failed(const struct breakpoint_set *breakpoints);

/* NULL unless the thread's space has had an int3. */
const struct traps *breakpoint_set_traps(const struct breakpoint_thread *thread);
/*
 * Runs the instruction under the int3 at which the thread stands, while no other thread can pass
 * there. The tracer finds the thread's next stop as usual; until then it must not resume it.
 */
void breakpoint_set_step_over(struct breakpoint_thread *thread, uint64_t address);

/* For a crash, so these allocate nothing: removes every int3, and says if one was ever at
 * `address`. */
void breakpoint_set_abandon(const struct breakpoint_set *breakpoints);
bool breakpoint_set_has_planted(const struct breakpoint_set *breakpoints, uint64_t address);
