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
				 const uint64_t words[PERFDATA_PT_WORDS])
{
	if (words[PERFDATA_PT_CAP_USER_TIME_ZERO])
		add_time_conversion(writer, words);
	struct {
		struct perf_event_header header;
		uint32_t type, reserved;
		uint64_t words[PERFDATA_PT_WORDS];
		uint64_t event_trace;
	} record = {
		.header = { PERFDATA_RECORD_AUXTRACE_INFO, 0, sizeof(record) },
		.type = PERFDATA_AUXTRACE_INTEL_PT,
	};
	memcpy(record.words, words, sizeof(record.words));
	perfdata_writer_add_record(writer, &record.header);
}
