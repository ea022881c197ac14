/* The kernel's records, as the events of event_open write them. MMAP2 has a header of its own. */
#pragma once

#include "perfdata/writer_records.h"

/* How every sample begins. */
struct ring_sample {
	struct perf_event_header header;
	uint64_t id, ip;
	int32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
};

/* FORK and EXIT. */
struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

/* COMM and ITRACE_START, and how MMAP2 begins. */
struct thread_record {
	struct perf_event_header header;
	uint32_t pid, tid;
};

struct lost_record {
	struct perf_event_header header;
	uint64_t id, count;
};

struct aux_record {
	struct perf_event_header header;
	uint64_t offset, size, flags;
};

/* The end of any record but a sample. */
static inline struct perfdata_writer_trailer *record_trailer(const struct perf_event_header *record)
{
	return (struct perfdata_writer_trailer *)((const char *)record + record->size) - 1;
}

/* Whether it is long enough for record_origin. */
static inline bool record_has_origin(const struct perf_event_header *record)
{
	return record->size >= sizeof(*record) + sizeof(struct perfdata_writer_trailer);
}

/* The task, time, CPU and event of a record or a sample. */
static inline struct perfdata_writer_trailer record_origin(const struct perf_event_header *record)
{
	const struct ring_sample *sample = (const void *)record;

	if (record->type != PERF_RECORD_SAMPLE)
		return *record_trailer(record);
	return (struct perfdata_writer_trailer){ .pid = (uint32_t)sample->pid,
						 .tid = (uint32_t)sample->tid,
						 .time = sample->time,
						 .cpu = sample->cpu,
						 .id = sample->id };
}
