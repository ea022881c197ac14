/* What the threads of an address space share. It starts zeroed, and changes only under the lock. */
#pragma once

#include "runtime/emit.h"
#include "runtime/system.h"

enum {
	REGIONS_MAX = 4096,
	FRAGMENTS_MAX = 1 << 20,
	SAVED_PAGES_MAX = 8192,
	GOROUTINE_CALLS_MAX = 1 << 16,
	/* A plan takes only as many units as its steps need. */
	PLAN_UNIT = 32,
	PLAN_UNITS = UINT16_MAX,
};

struct fragment {
	uint64_t pc : 56;
	/* 0, or for a loop's own copy, the pending branches at its backward one plus one. */
	uint64_t variant : 8;
	/* All links lead to its first translation, which jumps on to the latest. */
	uint32_t entry;
	union {
		/* The next in its saved page, plus one. */
		uint32_t next;
		/* Of a variant: the code of that branch, which runs into the entry. */
		uint32_t approach;
	};
	/* Of its source; 0 while its entry leads to the runtime. */
	uint16_t size;
	bool is_changeable, is_in_table, is_in_page;
};

/* A page of changeable code, as the recording has it. */
struct saved_page {
	uint64_t address;
	/* Of those that begin in it, plus one. */
	uint32_t first_fragment;
	bool is_current;
};

/* One that a trigger times. It is free while `goroutine` is 0. */
struct goroutine_call {
	uint64_t goroutine;
	uint32_t depth, trigger;
	uint64_t return_address;
	/* Where it began, and when: by the TSC, and by that thread's sites_clock. */
	const struct runtime_thread *thread;
	uint64_t tsc, start;
};

struct process {
	/* Read without the lock. A thread that finds a new epoch restarts its trace. */
	uint32_t epoch;
	/* Counts the syscalls that may have made memory unreadable. Read without the lock. */
	uint32_t memory_version;
	/* Counts the times that the cache was emptied. */
	uint32_t generation;
	/* The open calls of --from that have switched stacks. It changes without the lock. */
	uint32_t suspended_calls;
	bool has_started, has_goroutines;

	_Alignas(128) struct emitter emitter;
	uint32_t fragment_count, index_bits, region_count, page_count, slot_count;
	struct code_region regions[REGIONS_MAX];
	/* Where each slot of the shared memory is mapped, or NULL. */
	struct runtime_thread *slots[SLOTS_MAX];
	/* These change without the lock. */
	struct goroutine_call goroutine_calls[GOROUTINE_CALLS_MAX];
	uint32_t used_plan_units;
	/* By the number in a site's tag: a position in `plans` plus one. */
	uint16_t plan_index[PLAN_NUMBERS];
	_Alignas(struct value_plan) uint8_t plans[PLAN_UNITS][PLAN_UNIT];

	/* From here on, emptying the cache zeroes everything. The indexes hold positions plus one.
	 */
	_Alignas(PAGE) uint32_t indirect_table[INDIRECT_TABLE_SIZE];
	uint16_t page_index[2 * SAVED_PAGES_MAX];
	struct saved_page pages[SAVED_PAGES_MAX];
	uint32_t fragment_index[2 * FRAGMENTS_MAX];
	struct fragment fragments[FRAGMENTS_MAX];
	_Alignas(PAGE) uint8_t page_bytes[SAVED_PAGES_MAX][PAGE];
};

_Static_assert(sizeof(struct process) <= RUNTIME_MARKS - RUNTIME_PROCESS, "process");

static inline struct process *process(void)
{
	return (struct process *)RUNTIME_PROCESS;
}

static inline uint32_t hash_address(uint64_t address, unsigned bits)
{
	return (uint32_t)(address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
