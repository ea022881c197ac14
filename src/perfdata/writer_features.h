/* Builds the bodies of perf.data features. The caller owns each result. */
#pragma once

#include "perfdata/writer.h"

/* The texts that describe one system's tracepoints, as tracefs gives them. */
struct perfdata_tracing_texts {
	const char *header_page, *header_event;
	const char *system;
	const char *const *formats;
	size_t format_count;
};

/* PERFDATA_WRITER_ATTR_SIZE bytes. */
GByteArray *perfdata_encode_attr(const struct perf_event_attr *attr);
/* HOSTNAME, OSRELEASE, VERSION, ARCH, CPUDESC and CPUID. */
GByteArray *perfdata_encode_string(const char *text);
GByteArray *perfdata_encode_cmdline(char *const *argv);
GByteArray *perfdata_encode_cpu_counts(uint32_t available, uint32_t online);
GByteArray *perfdata_encode_events(const struct perfdata_writer_event *events, size_t count);
GByteArray *perfdata_encode_pmu_mapping(uint32_t type, const char *name);
/* One entry, for a file mapped in user space. `size` is at most 20. */
GByteArray *perfdata_encode_build_id(const char *path, const uint8_t *id, uint8_t size);
GByteArray *perfdata_encode_tracing_data(const struct perfdata_tracing_texts *texts);
/* `places` holds a struct perfdata_section for each AUXTRACE record. */
GByteArray *perfdata_encode_auxtrace_index(const GArray *places);
