/* What the timeline yields: everything that happened, in time order, each with its thread. */
#pragma once

#include "decoder/branch.h"
#include "timeline/threads.h"

enum gap_reason {
	GAP_OVERFLOW,
	GAP_LOST,
	GAP_NO_CODE,
	GAP_BUILD_ID,
	GAP_MISMATCH,
	GAP_BAD_PACKET,
	GAP_VMX,
	GAP_HIDDEN,
	GAP_UNSTEPPED,
	GAP_SNAPSHOT,
	GAP_CUT,
	GAP_UNTRANSLATED,
	GAP_UNPLACED,
	GAP_LIMIT,
	GAP_REASONS,
};

/* What is missing. */
enum gap_extent {
	GAP_IN_TRACE,
	/* Syscalls and signals of this thread. */
	GAP_IN_THREAD_RECORDS,
	/* Any records of a processor; the thread is merely the one that ran there next. */
	GAP_IN_RECORDS,
};

struct gap {
	enum gap_reason reason;
	enum gap_extent extent;
	uint64_t address; /* where, or 0 */
	uint64_t records; /* how many, or 0 */
	const char
		*problem; /* with the code, printable and lasting as the timeline does; or NULL */
	/* The missing code is in memory that has no file. */
	bool is_anonymous;
};

enum timeline_item_type {
	/* Calls, returns and jumps. Their owners are `struct function`s. */
	TIMELINE_BRANCHES,
	/* One branch of any other kind but a gap: the thread's trace starts or stops. */
	TIMELINE_BOUNDARY,
	/* A syscall instruction for which no tracepoint is on record. Follows its boundary. */
	TIMELINE_UNRECORDED_SYSCALL,
	/* At its entry, with its result; at its exit if the entry is not on record. */
	TIMELINE_SYSCALL,
	TIMELINE_SYSCALL_EXIT,
	TIMELINE_GAP,
	/* `thread` is the new one. */
	TIMELINE_FORK,
	TIMELINE_EXEC,
	TIMELINE_EXIT,
	TIMELINE_SIGNAL,
	TIMELINE_SNAPSHOT,
	/* The frames that are open where the thread's trace is about to start. */
	TIMELINE_STACK,
	/* Where the thread was on attaching, unless in a syscall. */
	TIMELINE_FOUND,
	/* Tracing has held the thread up since its last item. */
	TIMELINE_OVERHEAD,
	/* The thread runs again, having been switched out outside any syscall on record. */
	TIMELINE_OFF_CPU,
	/* The thread has just saved or loaded its stack pointer. */
	TIMELINE_STACK_MOVE,
	/* Of the call or return that the thread has just made. */
	TIMELINE_VALUES,
	/* A live recording has no more for now. It has no thread. */
	TIMELINE_IDLE,
};

/* What it points to lasts until the next item, except for threads and functions. */
struct timeline_item {
	enum timeline_item_type type;
	int32_t cpu;
	const struct recorded_thread *thread;
	uint64_t time; /* branches carry their own */
	/* Since the last boundary, trace of an unknown thread was dropped: it may be anyone's. */
	bool follows_skipped_trace;
	/* Values for the thread's last branch may come before any further branch. */
	bool may_precede_values;
	union {
		struct {
			const struct branch *branches;
			size_t count;
		};
		struct syscall_record *syscall;
		struct gap gap;
		struct signal_delivery signal;
		struct stack_sample stack;
		struct found_thread found;
		struct stack_pointer_move move;
		struct call_values *values;
		struct off_cpu_stretch off_cpu;
		uint64_t overhead; /* nanoseconds */
		const char *cause; /* of a snapshot; printable */
		/* Of a fork; for an exec, the thread that made it under another id, or NULL. */
		const struct recorded_thread *parent;
	};
};
