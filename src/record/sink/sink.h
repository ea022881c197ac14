/*
 * The stage between an engine and the writer. Every record passes through it, to be counted and
 * to have the code that it maps identified.
 */
#pragma once

#include "record/core/error.h"
#include "record/core/messages.h"
#include "record/sink/sample_encoder.h"
#include "record/sink/store.h"
#include "record/target/target.h"

struct sink_counts {
	uint64_t samples;
	uint64_t found_threads;
	uint64_t lost_records;
	uint64_t trace_bytes;
	/* ITRACE_START records, and AUX records by flag. */
	uint64_t trace_starts, truncated, partial;
};

void sink_count_record(struct sink_counts *counts, const struct perf_event_header *record);

struct sink {
	const struct messages *messages;
	struct store store;
	struct sink_counts counts;
	/* Optional: sees each observation once it has been added. */
	void (*observer)(const struct observation *observation, void *context);
	void *observer_context;

	/* The rest is for this folder alone. */
	struct known_tasks *known_tasks;
	struct process_maps *maps;
	struct jit_files *jit;
	unsigned generated_images;
	struct call_path path;
	union sample_buffer sample;
};

/* Borrows all. `snapshots` may be NULL. Made-up records are written under `event_id`. */
struct sink *sink_create(const struct messages *messages, const struct target *target,
			 struct snapshots *snapshots, uint64_t event_id, GError **error);
void sink_destroy(struct sink *sink);
/* Saves the files that a viewer would not find, and the perf maps and jitdumps that are left. */
void sink_finish(struct sink *sink);

/* A record in the kernel's layout. */
void sink_add_record(struct sink *sink, const struct perf_event_header *record);
/*
 * Unwinds an entry against the mappings that sink_add_record has seen, so the two must be called
 * in time order. The file must have the events of record/sink/sample_events.h.
 */
void sink_add_observation(struct sink *sink, const struct observation *observation);
/* Adds just the captures, as a batch that more will follow. */
void sink_add_captures(struct sink *sink, const struct observation *observation);
/*
 * Says where a thread was on attaching. The call has `has_args` only if the state is a syscall.
 * The thread may move while its stack is read, so the event gets the time after that:
 * CLOCK_MONOTONIC plus `clock_offset`.
 */
void sink_add_found_thread(struct sink *sink, struct observation *observation,
			   enum extension_found_state state, uint64_t clock_offset);
/* EXTENSION_EVENT_LOST adds to the count of lost records. */
void sink_add_event(struct sink *sink, enum extension_event_type type,
		    const struct extension_event *event);
/*
 * `event` gives the thread and the time. `siginfo` has at least EXTENSION_SIGINFO_BYTES. `ip` is
 * where the thread stands, or NULL if that is not known.
 */
void sink_add_signal(struct sink *sink, struct extension_event event, const void *siginfo,
		     const uint64_t *ip);
/* An event that `text` follows, with its length as the value. */
void sink_add_text_event(struct sink *sink, enum extension_event_type type,
			 struct extension_event event, const char *text);
void sink_add_trace(struct sink *sink, struct perfdata_auxtrace chunk,
		    const struct iovec pieces[2]);
/* As store_hold_trace. */
void sink_hold_trace(struct sink *sink, struct perfdata_auxtrace chunk, struct iovec packets,
		     uint64_t time, uint32_t checkpoint);
void sink_add_lost(struct sink *sink, uint64_t count,
		   const struct perfdata_writer_trailer *trailer);
/* Adds a COMM record for the thread in `trailer`, unless that has gone. */
void sink_describe_thread(struct sink *sink, const struct perfdata_writer_trailer *trailer);
/* Saves code that no file holds, and maps it at `address` in the process of `trailer`. */
void sink_add_generated_code(struct sink *sink, const struct perfdata_writer_trailer *trailer,
			     uint64_t address, const void *code, size_t size);
/* The process has unmapped this. With snapshots, the code that was saved there is let go of. */
void sink_forget_code(struct sink *sink, const struct perfdata_writer_trailer *trailer,
		      uint64_t start, uint64_t end);

/* What a living thread has mapped, for stack_walk. Valid until the next record is added. */
const struct code_map *sink_code_map(struct sink *sink, uint32_t pid, uint32_t tid);
