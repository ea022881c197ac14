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
	/* A step that only the breakpoint set needs is under way. */
	bool has_own_step;
	/* Addresses at which it alone stops, or 0. The second is used if a register is spare. */
	uint64_t own_addresses[2];
};

struct breakpoint_set_setup {
	struct sink *sink;
	/* The set takes them over. */
	struct site_files *files;
	/* For messages: the flag in use, and why int3 is ruled out (NULL if it is not). */
	const char *option, *no_planting;
	/* How many hardware breakpoints it may set; with 0, it only knows the sites. */
	unsigned capacity;
	/* Of the caller's struct for a thread, which begins with a struct breakpoint_thread. */
	size_t thread_size;
};

struct breakpoint_set *breakpoint_set_create(const struct breakpoint_set_setup *setup);
void breakpoint_set_destroy(struct breakpoint_set *breakpoints);

/*
 * These return the caller's struct for a thread, which starts zeroed and belongs to the set.
 * Without a `sibling`, as after an exec, the thread has a new address space.
 */
void *breakpoint_set_add(struct breakpoint_set *breakpoints, struct tracee *tracee,
			 const struct breakpoint_thread *sibling);
/* At the parent's TRACER_CLONE stop. */
void *breakpoint_set_add_child(struct breakpoint_set *breakpoints, struct tracee *tracee,
			       const struct breakpoint_thread *parent);
/* NULL if there is none. */
void *breakpoint_set_find(const struct breakpoint_set *breakpoints, const struct tracee *tracee);
void *breakpoint_set_any_thread(const struct breakpoint_set *breakpoints);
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
/* The capacity must leave a register for the first. They take effect when it is next armed. */
void breakpoint_set_give_addresses(struct breakpoint_thread *thread, const uint64_t addresses[2]);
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
