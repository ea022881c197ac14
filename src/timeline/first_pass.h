/*
 * The first pass over a recording. It decodes nothing, and learns what the second pass needs
 * ahead of time: where the trace lies, who ran where with which mappings, and distant exits.
 */
#pragma once

#include "timeline/schedule.h"
#include "timeline/trace_cutter.h"

/* A place in a trace stream after which bytes were dropped. */
struct trace_loss {
	int32_t cpu, tid;
	uint64_t offset;
	enum trace_hole hole;
};

/* A process's last fault; without one, its last SIGABRT. */
struct last_fault {
	const struct recorded_thread *thread;
	struct signal_delivery signal;
};

struct first_pass {
	struct threads *threads;
	struct schedule *schedule;
	GArray *trace_losses; /* struct trace_loss */
	struct id_map distant_syscalls;
	GHashTable *last_faults; /* by struct process */
	uint64_t syscalls, syscalls_with_stack;
	uint64_t syscall_bytes; /* of their samples, once decompressed */
	uint64_t malformed_records, lost_records;
	uint64_t overhead; /* nanoseconds, of all threads */
	/* Of the earliest and the latest event that has a time; 0 if none has. */
	uint64_t first_time, last_time;
	/* Where it stopped, if that has an `excess`. Later passes must stop there too. */
	struct sideband_stop stop;
	bool syscalls_are_timed;
	bool has_cgroups;
	/* Some thread was found outside a syscall on attaching. */
	bool has_found_threads;
	bool was_suppressed_by_vmx;
};

void first_pass_init(struct first_pass *first_pass);
void first_pass_deinit(struct first_pass *first_pass);

/* `pool` may be NULL. */
void first_pass_run(struct first_pass *first_pass, struct perfdata_file *file,
		    struct modules *modules, struct task_pool *pool);
/* For a growing file: takes what a sideband of SIDEBAND_FIRST_PASS has for now. */
void first_pass_continue(struct first_pass *first_pass, struct sideband *sideband);
