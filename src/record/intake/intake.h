/*
 * The stage between an engine and the writer. Every record passes through it, to be counted and
 * to have the code that it maps identified.
 */
#pragma once

#include "perfdata/writer_records.h"
#include "record/intake/observation.h"
#include "record/record.h"

struct intake_counts {
	uint64_t samples;
	uint64_t lost_records;
	uint64_t trace_bytes;
	/* ITRACE_START records, and AUX records by flag. */
	uint64_t trace_starts, truncated, partial;
};

void intake_count_record(struct intake_counts *counts, const struct perf_event_header *record);

/* Borrows both. Messages go to the callback in `options`. */
struct intake *intake_create(struct perfdata_writer *writer, const struct record_options *options);
void intake_destroy(struct intake *intake);
/* At the end: saves the perf maps and jitdumps of processes that still run. */
void intake_save_jit_files(struct intake *intake);
/* From now on, all that is added passes the census first. Borrows it. */
struct census;
void intake_set_census(struct intake *intake, struct census *census);
/* From now on, `observer` sees each observation once it has been added. */
typedef void intake_observer(const struct observation *observation, void *context);
void intake_set_observer(struct intake *intake, intake_observer *observer, void *context);
/* From now on, records go to the backlog of `snapshots`. Borrows it. */
struct snapshots;
void intake_set_snapshots(struct intake *intake, struct snapshots *snapshots);

/* An engine without rings of its own, whose trace waits in the backlog in snapshot mode. */
struct trace_source {
	/* Adds all trace so far, and returns the time. */
	uint64_t (*flush)(void *context);
	void *context;
};
void intake_set_trace_source(struct intake *intake, struct trace_source source);

/* A record in the kernel's layout. */
void intake_add_record(struct intake *intake, const struct perf_event_header *record);
/*
 * Unwinds an entry against the mappings that intake_add_record has seen, so the two must be called
 * in time order. The file must have the events of record/intake/sample_events.h.
 */
void intake_add_observation(struct intake *intake, const struct observation *observation);
/* EXTENSION_EVENT_LOST adds to the count of lost records. */
void intake_add_event(struct intake *intake, enum extension_event_type type,
		      const struct extension_event *event);
/* Unwinds a thread whose trace starts at its next instruction. Valid until the next unwinding. */
const struct call_path *intake_add_stack(struct intake *intake, struct extension_event event,
					 const struct user_state *user);
/* In snapshot mode: the same, but saved only if the thread's trace before it is dropped. */
void intake_add_checkpoint(struct intake *intake, struct extension_event event,
			   const struct user_state *user);
void intake_add_trace(struct intake *intake, struct perfdata_auxtrace chunk,
		      const struct iovec pieces[2]);
void intake_add_lost(struct intake *intake, uint64_t count,
		     const struct perfdata_writer_trailer *trailer);
/* Saves code that no file holds, and maps it at `address` in the process of `trailer`. */
void intake_add_generated_code(struct intake *intake, const struct perfdata_writer_trailer *trailer,
			       uint64_t address, const void *code, size_t size);

bool intake_wants_snapshots(const struct intake *intake);
/*
 * A trigger has fired: has a snapshot saved when this round ends. `cause` is shown in place, and
 * `at` gives the time, pid and tid. Requests beyond the number to be kept are ignored.
 */
void intake_request_snapshot(struct intake *intake, const char *cause,
			     const struct extension_event *at);

/* One line for the user who is recording. */
void intake_say(const struct intake *intake, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* One line for whoever views the recording. */
void intake_save_note(struct intake *intake, const char *line);
/* Both at once. */
void intake_note(struct intake *intake, const char *format, ...) G_GNUC_PRINTF(2, 3);

struct perfdata_writer *intake_writer(const struct intake *intake);
struct file_keeper *intake_keeper(const struct intake *intake);
const struct intake_counts *intake_counts(const struct intake *intake);
/* What a living thread has mapped, for stack_walk. Valid until the next record is added. */
const struct code_map *intake_code_map(struct intake *intake, uint32_t pid, uint32_t tid);
