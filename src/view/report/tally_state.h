/* What tally.c, which follows calls, shares with tally_syscalls.c. */
#pragma once

#include "view/report/function_map.h"
#include "view/report/recent_rows.h"
#include "view/report/tally.h"

/* What a thread has spent so far: time or instructions, and of that, in syscalls. */
struct spending {
	int64_t total, syscalls, in_syscalls;
};

/*
 * A row as one thread sees it. Only the outermost of its open frames adds to the totals. They are
 * kept here until the thread ends, so that a call touches one cache line.
 */
struct account {
	uint32_t open;
	uint32_t last_stretch; /* see tally_charge_off_cpu() */
	int64_t calls, self;
	struct spending spent;
	/* The thread's `spent.total` at the latest end of a whole call. */
	int64_t counted_until;
	/* The row's spread needs no whole call that takes this long or less. */
	uint64_t needless_duration;
	struct report_row *row;
};

struct open_frame {
	const struct function *function;
	struct account *account;
	struct spending start;
	uint64_t start_time;
	bool is_inferred, is_call;
};

struct tallied_thread {
	const struct thread_identity *identity;
	struct report_row *process;
	struct function_map account_by_function;
	GHashTable *account_by_row;
	/* Element 0 is not a frame: it collects what happens outside all frames. */
	struct open_frame *frames;
	uint32_t depth, capacity;
	struct spending spent;
	/* Time is accounted for up to here, by flow_event_clock(); UINT64_MAX after a gap. */
	uint64_t time;
};

struct tally {
	const struct timeline_facts *facts;
	const struct tally_options *options;
	struct report *report;
	GHashTable *threads; /* by thread_key() */
	struct tallied_thread *recent;
	GString *key;
	struct recent_rows *recent_rows;
	size_t path_bytes;
	uint32_t stretches; /* how often time switched out has been charged */
	bool has_gaps, times_calls;
	struct report_row nowhere;
	struct account outside;
};

static inline bool tally_groups_threads(const struct tally *tally)
{
	return tally->options->grouping == BY_THREAD || tally->options->grouping == BY_CGROUP;
}

static inline void tally_spend(struct tallied_thread *thread, int64_t amount)
{
	thread->spent.total += amount;
	thread->frames[thread->depth].account->self += amount;
}

static inline void tally_advance(const struct tally *tally, struct tallied_thread *thread,
				 uint64_t time)
{
	if (G_LIKELY(time == thread->time) || tally->facts->counts_instructions)
		return;
	if (time > thread->time)
		tally_spend(thread, (int64_t)(time - thread->time));
	if (time > thread->time || thread->time == UINT64_MAX)
		thread->time = time;
}

/* The row that a function's figures go to in that thread. */
struct report_row *tally_find_row(struct tally *tally, const struct thread_identity *thread,
				  const struct function *function);

void tally_take_syscall(struct tally *tally, struct tallied_thread *thread,
			const struct flow_event *event);
/* To the process, and once to each of the rows of `depth` open frames. */
void tally_charge_off_cpu(struct tally *tally, const struct tallied_thread *thread, uint32_t depth,
			  struct off_cpu off_cpu);
