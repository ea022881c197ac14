/* The threads and processes of a recording, as they are after the events applied so far. */
#pragma once

#include "timeline/sideband.h"

/* A thread's ids, name and cgroup at some time. Immutable, and valid as long as the table. */
struct thread_identity {
	int32_t pid, tid;
	/* How many earlier tasks of the recording had each of these ids. */
	uint32_t pid_reuses, tid_reuses;
	/* Printable; NULL until the recording names them. */
	char *comm;
	const char *cgroup;
	/* Raw, of the last exec; NULL if that is not on record. `...` marks where they were cut. */
	char *const *arguments;
};

/* For hash tables: equal for the identities that one thread has had, and for no others. */
static inline void *thread_key(const struct thread_identity *thread)
{
	/* GLib hashes the low half alone, so the reuses of one id must differ there too. */
	uint32_t low = (uint32_t)thread->tid + thread->tid_reuses * 0x9e3779b1;
	return GSIZE_TO_POINTER((uint64_t)thread->tid_reuses << 32 | low);
}

struct process {
	int32_t pid;
	uint32_t pid_reuses;
	/* Those that have been seen, and whose exit has not. */
	uint32_t living_threads;
	GPtrArray *spaces;	     /* struct address_space, oldest first; never empty */
	struct address_space *space; /* the newest */
	bool has_generated_code;
	/* Of the exec that it has entered last, until that takes effect; or NULL. */
	char **next_arguments;
};

/* A thread, and where its trace stands. An id that is reused makes a new one. */
struct recorded_thread {
	const struct thread_identity *identity;
	struct process *process;
	/* Counts up from 0, for tables that other layers keep. */
	uint32_t index;
	/* As waitpid gives it; -1 if not recorded. */
	int32_t wait_status;
	/* It has yet to leave the clone or fork that made it. */
	bool is_leaving_clone;
	bool has_exited;
	/*
	 * Nothing has followed its exec yet. An EXIT record then is no exit: it is how the kernel
	 * reports that it has taken the events from a program that gains privileges.
	 */
	bool is_loading;
	/* It has a gap for trace that no snapshot holds, and no trace since. */
	bool is_between_snapshots;
	/* It has been given some trace, or a gap in its place. */
	bool has_trace;
	/* Where it stopped, if it was leaving as tracing paused. Starting elsewhere, it ran on. */
	uint64_t paused_at;

	/* Where and when its trace last stopped; see timeline/merge.h. */
	uint64_t resume_address, resume_time;
	struct trace_stream *running_on;
};

struct threads;

struct threads *threads_create(void);
void threads_destroy(struct threads *threads);

/* Every thread so far, by index. */
const GPtrArray *threads_all(const struct threads *threads);
/* The versions of all address spaces so far: about one for each mapping. */
uint64_t threads_count_spaces(const struct threads *threads);
/* NULL if no such thread has been seen. */
struct recorded_thread *threads_find(const struct threads *threads, int32_t tid);
/* Makes up the thread if need be. `pid` may be PERFDATA_NO_ID. */
struct recorded_thread *threads_get(struct threads *threads, int32_t pid, int32_t tid);

/* Follows forks, execs, exits, names and mappings. Returns the event's thread. */
struct recorded_thread *threads_apply(struct threads *threads, const struct side_event *event);

void threads_set_cgroup(struct threads *threads, struct recorded_thread *thread,
			const char *cgroup);

static inline const struct address_space *process_space(const struct process *process)
{
	return process->space;
}

const struct address_space *process_space_at(const struct process *process, uint64_t time);
