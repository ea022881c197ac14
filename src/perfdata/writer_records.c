#include "perfdata/writer_records.h"

#include <string.h>

void perfdata_writer_add_lost(struct perfdata_writer *writer, uint64_t count,
			      const struct perfdata_writer_trailer *trailer)
{
	struct {
		struct perf_event_header header;
		uint64_t id, count;
		struct perfdata_writer_trailer trailer;
	} record = { { PERF_RECORD_LOST, 0, sizeof(record) }, trailer->id, count, *trailer };
	perfdata_writer_add_record(writer, &record.header);
}

static void add_time_conversion(struct perfdata_writer *writer, const uint64_t *words)
{
	struct {
		struct perf_event_header header;
		uint64_t shift, mult, zero, cycles, mask;
		uint8_t cap_user_time_zero, cap_user_time_short, reserved[6];
	} record = {
		.header = { PERFDATA_RECORD_TIME_CONV, 0, sizeof(record) },
		.shift = words[PERFDATA_PT_TIME_SHIFT],
		.mult = words[PERFDATA_PT_TIME_MULT],
		.zero = words[PERFDATA_PT_TIME_ZERO],
		.cap_user_time_zero = 1,
	};
	perfdata_writer_add_record(writer, &record.header);
}

void perfdata_writer_add_pt_info(struct perfdata_writer *writer,
				 const uint64_t words[PERFDATA_PT_WORDS], const char *filter)
{
	size_t length = filter ? strnlen(filter, PATH_MAX - 1) : 0;
	size_t padded = length ? (length + 8) / 8 * 8 : 0;
	if (words[PERFDATA_PT_CAP_USER_TIME_ZERO])
		add_time_conversion(writer, words);
	struct {
		struct perf_event_header header;
		uint32_t type, reserved;
		uint64_t words[PERFDATA_PT_WORDS];
		/* The filter, then a word for the event_trace capability. */
		char rest[PATH_MAX + sizeof(uint64_t)];
	} record = {
		.header = { PERFDATA_RECORD_AUXTRACE_INFO, 0,
			    (uint16_t)(sizeof(record) - PATH_MAX + padded) },
		.type = PERFDATA_AUXTRACE_INTEL_PT,
	};
	memcpy(record.words, words, sizeof(record.words));
	record.words[PERFDATA_PT_FILTER_LENGTH] = length;
	memcpy(record.rest, filter ? filter : "", length);
	perfdata_writer_add_record(writer, &record.header);
}

static void append(union perfdata_built_record *record, const void *bytes, size_t size)
{
	memcpy(record->bytes + record->header.size, bytes, size);
	record->header.size += (uint16_t)size;
}

static void append_text(union perfdata_built_record *record, const char *text)
{
	static const uint8_t zeros[8];
	size_t length = strnlen(text, PATH_MAX - 1);
	append(record, text, length);
	append(record, zeros, 8 - length % 8);
}

static void start(union perfdata_built_record *record, uint32_t type, uint16_t misc)
{
	record->header = (struct perf_event_header){ type, misc, sizeof(record->header) };
}

static const struct perf_event_header *finish(union perfdata_built_record *record,
					      const struct perfdata_writer_trailer *trailer)
{
	append(record, trailer, sizeof(*trailer));
	return &record->header;
}

const struct perf_event_header *perfdata_build_comm(const char *name, bool is_exec,
						    const struct perfdata_writer_trailer *trailer,
						    union perfdata_built_record *ret)
{
	const uint32_t task[] = { trailer->pid, trailer->tid };
	start(ret, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
	append(ret, task, sizeof(task));
	append_text(ret, name);
	return finish(ret, trailer);
}

const struct perf_event_header *perfdata_build_task(uint32_t type, int32_t parent_pid,
						    int32_t parent_tid,
						    const struct perfdata_writer_trailer *trailer,
						    union perfdata_built_record *ret)
{
	const uint32_t tasks[] = { trailer->pid, (uint32_t)parent_pid, trailer->tid,
				   (uint32_t)parent_tid };
	start(ret, type, 0);
	append(ret, tasks, sizeof(tasks));
	append(ret, &trailer->time, sizeof(trailer->time));
	return finish(ret, trailer);
}

const struct perf_event_header *perfdata_build_mmap(const struct proc_mapping *mapping,
						    const struct perfdata_writer_trailer *trailer,
						    union perfdata_built_record *ret)
{
	const struct {
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
	} fields = { trailer->pid,	  trailer->tid,	   mapping->start,
		     mapping->size,	  mapping->offset, mapping->major,
		     mapping->minor,	  mapping->inode,  0,
		     mapping->protection, mapping->flags };
	start(ret, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
	append(ret, &fields, sizeof(fields));
	append_text(ret, mapping->path);
	return finish(ret, trailer);
}

const struct perf_event_header *perfdata_build_cgroup(uint64_t id, const char *path,
						      const struct perfdata_writer_trailer *trailer,
						      union perfdata_built_record *ret)
{
	start(ret, PERF_RECORD_CGROUP, 0);
	append(ret, &id, sizeof(id));
	append_text(ret, path);
	return finish(ret, trailer);
}
