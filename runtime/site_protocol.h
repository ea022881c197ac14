/* The part of protocol.h for sites: the addresses at which the runtime sees each thread arrive. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What is wanted of a site. Each user has its own members, which are 0 where it wants nothing. */
struct site_tag {
	uint32_t is_from : 1;
	/* The tracer wants to know which function this IFUNC resolver returns. */
	uint32_t is_resolver : 1;
	/* The numbers, from 1, of a trigger that fires here and of one that times the call. */
	uint32_t trigger : 5, timed_trigger : 5;
	/* For --args: the number, from 1, of what to record of the call. */
	uint32_t values : 20;
};

enum { TRIGGER_NUMBERS = 32 };

union site_word {
	struct site_tag tag;
	uint32_t bits;
};

struct site {
	uint64_t pc;
	union site_word wanted;
} __attribute__((packed));

enum { SITES_SIZE = 8 << 20, SITES_MAX = SITES_SIZE / sizeof(struct site) - 1 };

/* At RUNTIME_SITES. The tracer writes it only while a thread that holds the lock waits for it. */
struct site_table {
	uint32_t count;
	/* Code may have been translated for sites that are no more, so the cache must be emptied.
	 */
	uint32_t outdates_cache;
	/* By rising address. */
	struct site sites[];
};

/* A call that began at a site, and whose return is awaited. */
struct open_call {
	/* The site, and the stack pointer there. */
	uint64_t pc, sp;
	uint64_t return_address;
	/* By sites_clock. */
	uint64_t start;
	struct site_tag tag;
	/* The stack pointer has been moved out of it, by a longjmp or a switch to another fiber.
	 */
	bool may_be_left;
	/* For --from: its thread has switched stacks, so any thread may run the rest of it. */
	bool is_suspended;
};

enum { OPEN_CALLS_MAX = 4096 };

/* Of one thread. A forked child starts with its parent's. */
struct thread_sites {
	uint32_t call_count;
	/* For REQUEST_TRIGGER: its number. */
	uint32_t fired;
	/* The latest entry into the runtime was at a site. */
	bool is_at_site;
	/* A signal came between this site and its instruction, so the thread will arrive again. */
	uint64_t interrupted_pc, interrupted_sp;
	/* TSC ticks of overhead, beside those in the thread's `overhead`. */
	uint64_t past_overhead;
};

/* For --from, of one thread. */
struct thread_window {
	/* It writes no trace, and no arguments of syscalls. */
	bool is_muted;
	/* It has left its call by moving the stack pointer, and the jump is yet to come. */
	bool is_leaving;
	/* The tracer sets these two. It was started in a call that still lasts; --count is reached.
	 */
	bool follows_call, has_enough;
	uint32_t suspended_calls;
	/* Of the call that it is in, or 0. */
	uint64_t call_sp;
	/* The tracer sets this too: unwinding has needed nothing from here up. */
	uint64_t stack_top;
};

/* A copy of the stack follows, from the stack pointer up. Without one, the thread waits. */
struct ring_unmute {
	uint64_t registers[16];
	/* It is at the first instruction of a call that --from names. */
	uint64_t starts_call;
};

enum { STACK_COPY_MAX = 32 << 10 };
