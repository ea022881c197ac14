/* The parts of the perf.data layout that <linux/perf_event.h> does not declare. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERFDATA_MAGIC "PERFILE2"

struct perfdata_section {
	uint64_t offset, size;
};

/* A piped recording has only `magic` and `size`. */
struct perfdata_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size;
	struct perfdata_section attrs, data, unused;
	uint64_t features[4];
};

enum perfdata_feature {
	PERFDATA_FEATURE_TRACING_DATA = 1,
	PERFDATA_FEATURE_BUILD_ID = 2,
	PERFDATA_FEATURE_HOSTNAME = 3,
	PERFDATA_FEATURE_OSRELEASE = 4,
	PERFDATA_FEATURE_VERSION = 5,
	PERFDATA_FEATURE_ARCH = 6,
	PERFDATA_FEATURE_NRCPUS = 7,
	PERFDATA_FEATURE_CPUDESC = 8,
	PERFDATA_FEATURE_CPUID = 9,
	PERFDATA_FEATURE_CMDLINE = 11,
	PERFDATA_FEATURE_EVENT_DESC = 12,
	PERFDATA_FEATURE_PMU_MAPPINGS = 16,
	PERFDATA_FEATURE_AUXTRACE = 18,
	PERFDATA_FEATURE_DIR_FORMAT = 24,
};

/* Records that the recording tool writes, as opposed to the kernel. They have no trailer. */
enum perfdata_record_type {
	PERFDATA_RECORD_ATTR = 64,
	/* A retired type that perf skips in silence; see perfdata/extension.h. */
	PERFDATA_RECORD_EXTENSION = 65,
	PERFDATA_RECORD_TRACING_DATA = 66,
	PERFDATA_RECORD_BUILD_ID = 67,
	PERFDATA_RECORD_FINISHED_ROUND = 68,
	PERFDATA_RECORD_AUXTRACE_INFO = 70,
	PERFDATA_RECORD_AUXTRACE = 71,
	PERFDATA_RECORD_TIME_CONV = 79,
	PERFDATA_RECORD_FEATURE = 80,
	PERFDATA_RECORD_COMPRESSED = 81,
	PERFDATA_RECORD_COMPRESSED2 = 83,
};

/* PERFDATA_PT_SWITCH_MODE: threads are told apart by SWITCH, or by SWITCH_CPU_WIDE, records. */
enum { PERFDATA_PT_SWITCH_PER_TASK = 2, PERFDATA_PT_SWITCH_CPU_WIDE = 3 };

/* ptflow's own, for an AUXTRACE record: the trace is one zstd frame, without padding after it. */
enum { PERFDATA_MISC_PACKED = 1 << 15 };

/* `size` bytes of trace follow, outside header.size. */
struct perfdata_auxtrace {
	struct perf_event_header header;
	uint64_t size; /* padded to 8 */
	uint64_t offset;
	uint64_t reference;
	uint32_t index, tid, cpu;
	uint32_t unpacked_size; /* 0 without PERFDATA_MISC_PACKED */
};

/* An entry of the BUILD_ID feature. The path follows. */
struct perfdata_build_id {
	struct perf_event_header header;
	int32_t pid;
	uint8_t id[20];
	uint8_t size; /* counts only with PERFDATA_MISC_BUILD_ID_SIZE */
	uint8_t reserved[3];
};

enum { PERFDATA_MISC_BUILD_ID_SIZE = 1 << 15, PERFDATA_AUXTRACE_INTEL_PT = 1 };

/* The 64-bit words of AUXTRACE_INFO for Intel PT. Older files stop early. */
enum perfdata_pt_word {
	PERFDATA_PT_PMU_TYPE,
	PERFDATA_PT_TIME_SHIFT,
	PERFDATA_PT_TIME_MULT,
	PERFDATA_PT_TIME_ZERO,
	PERFDATA_PT_CAP_USER_TIME_ZERO,
	PERFDATA_PT_TSC_MASK,
	PERFDATA_PT_NORETCOMP_MASK,
	PERFDATA_PT_SWITCH_MODE,
	PERFDATA_PT_SNAPSHOT,
	PERFDATA_PT_PER_CPU,
	PERFDATA_PT_MTC_MASK,
	PERFDATA_PT_MTC_PERIOD_MASK,
	PERFDATA_PT_CPUID_0X15_EBX,
	PERFDATA_PT_CPUID_0X15_EAX,
	PERFDATA_PT_CYC_MASK,
	PERFDATA_PT_NOMINAL_RATIO,
	PERFDATA_PT_FILTER_LENGTH,
	PERFDATA_PT_WORDS,
};
