/*
 * Joins each syscall's exit to its entry.
 *
 * A call is handed on at its entry, yet with its result. Most exits follow within a few records.
 * For the others a first pass over the file keeps how the call ended, and a later pass adds
 * that at the entry, so that nothing is held back while a thread is blocked.
 */
#pragma once

#include "base/id_map.h"
#include "timeline/syscall_record.h"

/* An exit this many records after its entry, or more, is distant: the first pass keeps it. */
enum { SYSCALL_PAIRING_WINDOW = 1 << 14 };

struct syscall_pairing {
	struct id_map threads; /* by tid, until the thread ends: what it has under way */
	struct id_map
		*distant;   /* position -> finished struct syscall_record; shared by all passes */
	GHashTable *active; /* the set of the tids that have made a syscall */
	struct block_pool *pool;
	bool skims;
	/* The positions of the latest sample, and of the latest other record before it. */
	uint64_t latest_position, latest_break;
};

void syscall_pairing_init_distant(struct id_map *distant);

/* If it `skims`, calls have captures and the words of a stack only where a first pass needs them.
 */
void syscall_pairing_init(struct syscall_pairing *pairing, struct id_map *distant, bool skims);
void syscall_pairing_deinit(struct syscall_pairing *pairing);

/*
 * Completes the sample, and returns a reference to the call that it is part of. A sample is routine
 * if it says nothing new of its thread: it is no exec or lone exit, and since the thread's last
 * sample, on the same processor, there have been only samples.
 */
struct syscall_record *syscall_pairing_add(struct syscall_pairing *pairing,
					   const struct perfdata_record *record,
					   struct syscall_sample *sample, uint64_t position);

/* For a first pass, in place of that: takes most routine samples, at less cost. False for others.
 */
bool syscall_pairing_skip(struct syscall_pairing *pairing, const struct perfdata_record *record,
			  const struct syscall_sample *sample, uint64_t position);

/* What a first pass adds up of the samples that yield no event. */
struct skipped_samples {
	uint64_t entries, entries_with_stack, bytes;
	uint64_t first_time, last_time;
	bool has_cgroups;
};

/* Skips the first of `records` for as long as it can, and returns how many. They follow `position`.
 */
size_t syscall_pairing_skip_many(struct syscall_pairing *pairing,
				 const struct syscall_layout *layout,
				 const struct timed_record *records, size_t count,
				 uint64_t position, struct skipped_samples *skipped);

/* Keeps an EXTENSION_EVENT_CAPTURES for the sample that it precedes. */
void syscall_pairing_add_captures(struct syscall_pairing *pairing,
				  const struct perfdata_record *record);

/* Whether a syscall of the thread has come yet. */
bool syscall_pairing_has_seen(const struct syscall_pairing *pairing, int32_t tid);
/* Takes a call that was under way on attaching, and returns a reference to it. */
struct syscall_record *syscall_pairing_add_found(struct syscall_pairing *pairing, int32_t tid,
						 struct syscall_record *syscall, uint64_t position);
/* Notes that the thread's open call, or every one, has lasted until `time`. */
void syscall_pairing_bound(struct syscall_pairing *pairing, int32_t tid, uint64_t time,
			   uint64_t position);
void syscall_pairing_bound_all(struct syscall_pairing *pairing, uint64_t time, uint64_t position);
/* In live output: takes out a call that was shown as blocked and has a bound since; or NULL. */
struct syscall_record *syscall_pairing_take_unfinished(struct syscall_pairing *pairing,
						       int32_t *tid_ret);

/* In live output: leaves a thread's open call as it is, and gives its exit to a copy. */
void syscall_pairing_detach(struct syscall_pairing *pairing, struct syscall_record *syscall,
			    int32_t tid);

void syscall_pairing_end_thread(struct syscall_pairing *pairing, int32_t tid);

/* A thread that execs takes its process's id. Returns the id that it had before. */
int32_t syscall_pairing_exec(struct syscall_pairing *pairing, int32_t pid);

/* After records were lost, the next exit of any thread may belong to another entry. */
void syscall_pairing_forget(struct syscall_pairing *pairing);

/* Adds the stretch to the thread's open syscall. False if it has none. */
bool syscall_pairing_add_off_cpu(struct syscall_pairing *pairing, int32_t tid,
				 struct off_cpu_stretch stretch);
