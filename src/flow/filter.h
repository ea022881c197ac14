/*
 * Which events are shown. A gap always is, and a frame's call and return are shown together or not
 * at all. docs/viewing.md gives each member's meaning.
 */
#pragma once

#include "syscalls/selection.h"
#include "timeline/threads.h"

/* How a syscall ended. */
enum syscall_status { STATUS_SUCCESSFUL, STATUS_FAILED, STATUS_UNFINISHED };

/* Zeroed shows everything. Lists of strings are NULL-terminated; every list may be NULL. */
struct flow_filter {
	/* Threads. The arrays are of pid_t. */
	char **cgroups;
	GArray *tids, *pids;

	/* Frames. */
	char **from, **hidden, **skipped, **libraries, **sources;
	uint64_t from_count, depth;
	/* The set of the numbers of the `from` calls to show (see `is_numbered`). Borrowed. */
	GHashTable *picked_calls;
	bool hides_library_internals;
	/* The recorder has applied `from` already, so the callers above it are shown too. */
	bool keeps_callers;
	/* Beside that: it may have recorded more, so only the calls and their callers are shown. */
	bool trims_recording;

	/* They are left out, but still select the frames around them. */
	bool hides_syscalls;

	/* Bit N - 1 stands for signal N. */
	uint64_t hidden_signals;

	/* With any of these, a frame is shown only if something in it is. */
	bool selects_syscalls, wants_failures;
	struct syscall_selection selection;
	GArray *errors;		  /* of int */
	bool excludes_errors;	  /* `errors` are those not wanted */
	unsigned hidden_statuses; /* a bit for each enum syscall_status */
	struct path_patterns *paths;
	/* The paths of descriptors were recorded for `paths` alone, and are not shown. */
	bool hides_descriptor_paths;
	enum syscall_hex_strings hex_strings;
	uint64_t slower;
	/* `slower` is a number of instructions, which no syscall has. */
	bool slower_counts_instructions;

	/* In nanoseconds from the first event, or on the recording's clock. */
	uint64_t start_time, end_time;
	uint64_t last;

	/* An event's depth becomes the number of shown frames around it. */
	bool renumbers;
};

/* Frees the lists. */
void flow_filter_deinit(struct flow_filter *filter);

bool flow_filter_has_thread(const struct flow_filter *filter, const struct thread_identity *thread);
/* Tests `libraries` only. */
bool flow_filter_has_library(const struct flow_filter *filter, const struct binary *binary);
/* Appends a line for each of `libraries` that names none in the set `binary_names`. */
void flow_filter_list_library_misses(const struct flow_filter *filter, GHashTable *binary_names,
				     GPtrArray *lines);
/* Tests every condition on syscalls except `paths`. */
bool flow_filter_has_syscall(const struct flow_filter *filter,
			     const struct syscall_record *syscall);

bool flow_filter_seeks_syscalls(const struct flow_filter *filter);
/* Whether it leaves anything out, other than by time or by `last`. */
bool flow_filter_is_selective(const struct flow_filter *filter);
