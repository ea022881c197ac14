/* Sideband events: every kind of record but the trace itself, decoded. */
#pragma once

#include "timeline/address_space.h"
#include "timeline/syscall_pairing.h"
#include "values/call_values.h"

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
	/* The thread runs again, having been switched out outside any syscall on record. */
	SIDE_OFF_CPU,
	SIDE_SIGNAL,
	/* The frames that are open where the thread's trace starts. */
	SIDE_STACK,
	/* Where the thread was on attaching, unless in a syscall. */
	SIDE_FOUND,
	SIDE_EXIT_STATUS,
	SIDE_SNAPSHOT,
	/* Events of the thread up to here are in no snapshot. */
	SIDE_UNSAVED,
	/* The thread has no trace from here on, for a `problem` that is interned. */
	SIDE_UNTRANSLATED,
	/* The thread is in this cgroup. */
	SIDE_CGROUP,
	/* See EXTENSION_EVENT_OVERHEAD. */
	SIDE_OVERHEAD,
	SIDE_STACK_MOVE,
	SIDE_VALUES,
	/* Records of a processor were dropped. */
	SIDE_LOST,
	/* Records of one thread were dropped. */
	SIDE_THREAD_LOST,
	/* Trace was dropped by a full ring, from `trace_offset` of its stream on. */
	SIDE_TRACE_TRUNCATED,
	/* Nothing later is read, nor may later trace be shown, for a `problem` that is interned. */
	SIDE_LIMIT,
	/* Trace was suppressed by VT-x. */
	SIDE_TRACE_PARTIAL,
};

struct signal_delivery {
	int32_t number;
	int32_t code;	 /* si_code */
	uint64_t detail; /* see EXTENSION_EVENT_SIGNAL */
	/* The rest of the siginfo, which older recordings lack: si_errno, and its union. */
	bool has_info;
	int32_t error;
	uint8_t fields[32];
	/* Where the thread stood, which older recordings lack too. */
	bool has_ip;
	uint64_t ip;
	/* What its process had mapped then; NULL until the event is given its thread. */
	const struct address_space *space;
};

/* Whether the processor raised it for one of the thread's own instructions. */
bool signal_is_fault(const struct signal_delivery *signal);

/* See EXTENSION_EVENT_STACK_MOVE. */
struct stack_pointer_move {
	/* If neither, it was saved for a handler. */
	bool is_load, is_for_caller;
	uint64_t before, pointer;
};

struct found_thread {
	const char *state; /* one static word */
	struct stack_sample stack;
};

struct side_event {
	enum side_type type;
	int32_t pid, tid, cpu;
	uint64_t time;
	/* Only of syscalls. For `is_routine`, see syscall_pairing_add(). */
	uint16_t record_size;
	bool is_routine;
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
		struct found_thread found;
		int32_t wait_status;
		uint64_t cgroup;
		uint64_t lost;
		uint64_t overhead;
		struct off_cpu_stretch off_cpu;
		struct stack_pointer_move move;
		struct call_values *values;
		char *cause;
		const char *problem;
		bool lacks_trace;
		uint64_t trace_offset;
	};
};

enum sideband_pass {
	/* Syscalls come without waiting for their exits, and distant exits are noted. */
	SIDEBAND_FIRST_PASS,
	/* Syscalls come finished, and switches only as SIDE_OFF_CPU. */
	SIDEBAND_REPLAY,
	/* As a replay, but of a growing file: a call that stays blocked comes without its exit. */
	SIDEBAND_LIVE,
};

/* The state that is carried from one record to the next. */
struct side_reader {
	const struct perfdata_metadata *metadata;
	struct modules *modules;
	struct syscall_pairing pairing;
	enum sideband_pass pass;
	uint64_t position;	  /* records read */
	int64_t waited;		  /* see sideband_time_waited() */
	GHashTable *departures;	  /* see off_cpu.h */
	GHashTable *cgroup_names; /* by id */
	GHashTable *prototypes;	  /* by number; NULL for a damaged one */
};

/* False for a record that yields no event. */
bool side_event_read(struct side_reader *reader, const struct perfdata_record *record,
		     struct side_event *event);
/* At the end of a live recording: yields, one at a time, the blocked calls that never returned. */
bool side_event_take_unfinished(struct side_reader *reader, struct side_event *event);
void side_event_deinit(const struct side_event *event);
