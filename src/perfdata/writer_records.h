/* Records that the recorder makes up, as opposed to those it copies from the kernel. */
#pragma once

#include "base/proc_maps.h"
#include "perfdata/writer.h"

#include <limits.h>

/* Every attr that we write selects these, so that all its records end in the same trailer. */
enum {
	PERFDATA_WRITER_SAMPLE_TYPE =
		PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
};

struct perfdata_writer_trailer {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t id;
};

void perfdata_writer_add_lost(struct perfdata_writer *writer, uint64_t count,
			      const struct perfdata_writer_trailer *trailer);
/* AUXTRACE_INFO, and TIME_CONV if the words say that the conversion is valid. `filter` is the
 * address filter, shorter than a page, or NULL. */
void perfdata_writer_add_pt_info(struct perfdata_writer *writer,
				 const uint64_t words[PERFDATA_PT_WORDS], const char *filter);

/*
 * The builders below lay out a record as the kernel would, about the task in `trailer`, and
 * return its header, which is in `ret`. Text beyond PATH_MAX is cut.
 */
union perfdata_built_record {
	struct perf_event_header header;
	uint8_t bytes[PATH_MAX + 128];
	uint64_t alignment;
};

const struct perf_event_header *perfdata_build_comm(const char *name, bool is_exec,
						    const struct perfdata_writer_trailer *trailer,
						    union perfdata_built_record *ret);
/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
const struct perf_event_header *perfdata_build_task(uint32_t type, int32_t parent_pid,
						    int32_t parent_tid,
						    const struct perfdata_writer_trailer *trailer,
						    union perfdata_built_record *ret);
const struct perf_event_header *perfdata_build_mmap(const struct proc_mapping *mapping,
						    const struct perfdata_writer_trailer *trailer,
						    union perfdata_built_record *ret);
const struct perf_event_header *perfdata_build_cgroup(uint64_t id, const char *path,
						      const struct perfdata_writer_trailer *trailer,
						      union perfdata_built_record *ret);
