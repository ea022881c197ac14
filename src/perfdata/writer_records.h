/* Records that the recorder makes up, as opposed to those it copies from the kernel. */
#pragma once

#include "perfdata/writer.h"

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
/* AUXTRACE_INFO, and TIME_CONV if the words say that the conversion is valid. */
void perfdata_writer_add_pt_info(struct perfdata_writer *writer,
				 const uint64_t words[PERFDATA_PT_WORDS]);
