/* Finds the slowest calls of a flow's `from` functions, and where their extra time went. */
#pragma once

#include "flow/flow.h"

enum { SLOW_MAX_CAUSES = 3, SLOW_MAX_DEPTH = 24 };

enum slow_place_kind { SLOW_FUNCTION, SLOW_SYSCALL, SLOW_BLOCKED, SLOW_PREEMPTED };

/* A call path below the `from` call, which is the one place without a parent. */
struct slow_place {
	const struct slow_place *parent;
	enum slow_place_kind kind;
	const struct function *function; /* may be NULL */
	enum syscall_abi abi;
	int64_t nr;
};

/* What one call spent at a place and under it. */
struct slow_cost {
	uint64_t time, calls;
	struct off_cpu off_cpu; /* of a syscall */
};

struct slow_cause {
	const struct slow_place *place;
	/* Only what is in none of the place's callees and syscalls counts. */
	bool is_self;
	struct slow_cost cost, typical;
};

/*
 * Times are instructions where those are counted. Without a trace, a call lasts from the entry of
 * its first syscall to the exit of its last.
 */
struct slow_call {
	uint32_t number; /* see flow_filter.picked_calls */
	const struct function *function;
	const struct thread_identity *thread;
	uint64_t start_time, duration;
	uint32_t depth;
	bool has_gap;
	/* Largest first. */
	struct slow_cause causes[SLOW_MAX_CAUSES];
	size_t cause_count;
};

struct slow_calls {
	/* struct slow_call, slowest first; none that is too short for the trace's clock. */
	GArray *slowest;
	/* The duration of the median call; beyond 1,023 calls, of a sample of that many. */
	uint64_t typical;
	/* Calls that were seen whole, and those whose start or end was not. */
	uint64_t timed, untimed;
	GHashTable *places;
};

/* Reads `flow` to its end. The result lasts no longer than the flow's timeline. */
struct slow_calls *slow_calls_find(struct flow *flow, const struct timeline_facts *facts,
				   uint64_t count);
void slow_calls_destroy(struct slow_calls *calls);
