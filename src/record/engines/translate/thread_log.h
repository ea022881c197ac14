/* Writes what one translated thread does: from its ring, and from what the tracer sees at stops. */
#pragma once

#include "record/engines/stop_log.h"
#include "record/engines/translate/from_calls.h"
#include "record/synth/virtual_cpus.h"
#include "runtime/protocol.h"

/* What all threads write to. */
struct trace_output {
	struct stop_log stops;
	struct virtual_cpus *cpus;
	/* With snapshots: about how much trace the current stretch has. */
	size_t stretch_trace;
	struct watched_sites *sites;
	/* NULL without --from. */
	struct from_calls *from;
	/* NULL without --args. */
	struct valued_calls *values;
};

struct thread_log {
	struct trace_output *output;
	struct runtime_thread *state;
	struct virtual_cpu *cpu;
	/* The ring's records up to `tail` are done with, and those up to `head` are known of. */
	uint32_t tail, head;
	/* A record made no sense. The rest are dropped. */
	bool is_damaged;
	/* As in struct thread_window, up to `tail`. Nothing is written meanwhile. */
	bool is_muted;
	struct from_thread *from;
	/* Its entry is on record, and its exit is not. */
	bool is_in_syscall;
	struct syscall_call call;
	/* That call was under way when ptflow attached. */
	bool call_began_earlier;
	uint64_t return_address;
	/* That of the entry's record; 0 if it has none, or once its frames have been noted. */
	uint64_t entry_time;
	/* TSC ticks that are yet to be put on record. */
	uint64_t overhead;
};

void thread_log_init(struct thread_log *log, struct trace_output *output,
		     struct runtime_thread *state, const struct tracee *tracee);
/* If the trace still runs, it ends with what the thread had staged. */
void thread_log_deinit(struct thread_log *log);

/*
 * Writes the records of all rings in the order of their times, and so of cause and effect. Returns
 * a TSC value before which no record is left, unless its thread was still writing it.
 */
uint64_t thread_logs_read(struct thread_log *const *logs, size_t count);
/* For a record that the tracer makes now. */
struct perfdata_writer_trailer thread_log_trailer(const struct thread_log *log);

/* The rest are for a stopped thread. This takes back a syscall's entry, unless that has been read.
 */
void thread_log_withdraw_entry(struct thread_log *log);
void thread_log_start_trace(struct thread_log *log, uint64_t pc);
/* Stops the trace, if it runs: before the instruction at `pc`, or after one that has trapped. */
void thread_log_stop_trace(struct thread_log *log, uint64_t pc, unsigned pending, bool has_trapped);
/* These two take captures themselves. The entry is of a call that the kernel restarts. */
void thread_log_add_entry(struct thread_log *log, const struct syscall_call *call,
			  bool began_earlier);
void thread_log_add_exit(struct thread_log *log, int64_t result);
