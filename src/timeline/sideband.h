/* Everything in a recording but the trace itself, as events in time order. */
#pragma once

#include "perfdata/file.h"
#include "timeline/address_space.h"
#include "timeline/syscall_record.h"

enum { COMM_SIZE = 16 };

enum side_type {
	SIDE_SYSCALL,
	SIDE_SYSCALL_EXIT,
	SIDE_MAP,
	SIDE_RENAME,
	SIDE_EXEC,
	SIDE_FORK,
	SIDE_EXIT,
	SIDE_SWITCH_IN,
	SIDE_SWITCH_OUT,
	SIDE_SIGNAL,
	/* The frames that are open where the thread's trace starts. */
	SIDE_STACK,
	SIDE_EXIT_STATUS,
	SIDE_SNAPSHOT,
	/* Events of the thread up to here are in no snapshot. */
	SIDE_UNSAVED,
	/* The thread is in this cgroup. */
	SIDE_CGROUP,
	/* Records of a processor were dropped. */ SIDE_LOST,
	/* Records of one thread were dropped. */
	SIDE_THREAD_LOST,
	/* Trace was dropped by a full ring, from `trace_offset` of its stream on. */
	SIDE_TRACE_TRUNCATED,
	/* Trace was suppressed by VT-x. */
	SIDE_TRACE_PARTIAL,
};

struct signal_delivery {
	int32_t number;
	int32_t code;	 /* si_code */
	uint64_t detail; /* see EXTENSION_EVENT_SIGNAL */
};

struct side_event {
	enum side_type type;
	int32_t pid, tid, cpu;
	uint64_t time;
	union {
		struct syscall_record *syscall;
		struct mapping mapping;
		struct {
			char comm[COMM_SIZE];
			int32_t former_tid;
		} name;
		struct {
			int32_t pid, tid;
			/* Made up by perf for a task that was there before the recording. */
			bool is_existing;
		} parent;
		struct signal_delivery signal;
		struct stack_sample stack;
		int32_t wait_status;
		uint64_t cgroup;
		uint64_t lost;
		char *cause;
		bool lacks_trace;
		uint64_t trace_offset;
	};
};

enum sideband_pass {
	/* Syscalls come without waiting for their exits, and distant exits are noted. */
	SIDEBAND_SURVEY,
	/* Syscalls come finished, and switches are left out. */
	SIDEBAND_REPLAY,
	/* As a replay, but of a growing file: a call that stays blocked comes without its exit. */
	SIDEBAND_LIVE,
};

struct sideband;

/* `distant` is from syscall_pairing_create_distant(), and the same for both passes. */
struct sideband *sideband_create(struct perfdata_file *file, struct modules *modules,
				 GHashTable *distant, enum sideband_pass pass);
void sideband_destroy(struct sideband *sideband);

/* The next event, or NULL if there is none yet or any more. It stays valid until it is popped. */
const struct side_event *sideband_peek(struct sideband *sideband);
void sideband_pop(struct sideband *sideband);

/* After a NULL from sideband_peek(): whether more may come, and a short wait for it. */
bool sideband_expects_more(const struct sideband *sideband);
void sideband_await(struct sideband *sideband);

/*
 * Finds the entry that a decoded syscall instruction made: the thread's first unclaimed one, no
 * later than `latest`, whose address agrees if both have one. NULL if there is none.
 * `skew` is the part of `latest` that allows for clock error. It is withheld beyond lost records,
 * where the instruction's own entry may be missing and the next one would be taken for it.
 */
struct syscall_record *sideband_claim_syscall(struct sideband *sideband, int32_t tid,
					      uint64_t return_address, uint64_t latest,
					      uint64_t skew);

/* Printable, and lasting as the sideband does; NULL if no record so far has named it. */
const char *sideband_cgroup_name(const struct sideband *sideband, uint64_t id);

uint64_t sideband_malformed_records(const struct sideband *sideband);
