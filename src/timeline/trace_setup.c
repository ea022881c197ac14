#include "timeline/trace_setup.h"

static void read_processor(const char *cpuid, struct trace_config *config)
{
	g_auto(GStrv) fields = g_strsplit_set(cpuid ? cpuid : "", ",-", 0);
	if (g_strv_length(fields) < 4 || strcmp(fields[0], "GenuineIntel") != 0)
		return;
	config->family = (uint16_t)g_ascii_strtoull(fields[1], NULL, 10);
	config->model = (uint8_t)g_ascii_strtoull(fields[2], NULL, 10);
	config->stepping = (uint8_t)g_ascii_strtoull(fields[3], NULL, 10);
}

static uint64_t field(uint64_t config, uint64_t mask)
{
	return mask ? (config & mask) >> __builtin_ctzll(mask) : 0;
}

static uint64_t mtc_nanoseconds(const struct trace_config *config)
{
	if (!config->cpuid_0x15_eax)
		return 0;
	uint64_t cycles =
		((uint64_t)config->cpuid_0x15_ebx << config->mtc_period) / config->cpuid_0x15_eax;
	return trace_clock_to_ns(&config->clock, cycles) - config->clock.zero;
}

static bool has_aux_samples(const struct perfdata_attrs *attrs)
{
	for (guint i = 0; i < attrs->all->len; i++) {
		if (((const struct perf_event_attr *)attrs->all->pdata[i])->sample_type &
		    PERF_SAMPLE_AUX)
			return true;
	}
	return false;
}

const char *trace_setup_find_obstacle(const struct perfdata_metadata *metadata)
{
	/* Without the first bit the kernel sets the second by itself. */
	const uint64_t pass_through = 1 << 0, branch = 1 << 13;
	const struct perf_event_attr *attr =
		perfdata_attrs_of_type(&metadata->attrs, metadata->pt[PERFDATA_PT_PMU_TYPE]);
	if (!metadata->has_pt || !attr)
		return NULL;
	if ((attr->config & (pass_through | branch)) == pass_through)
		return "Intel PT ran with branch=0, which traces no calls; record without that "
		       "term";
	if (!metadata->chunks->len && has_aux_samples(&metadata->attrs))
		return "its trace is in AUX samples, which ptflow does not read; record without "
		       "--aux-sample, or with --snapshot";
	return NULL;
}

struct trace_setup trace_setup_read(const struct perfdata_metadata *metadata)
{
	const uint64_t max_mtc_period = 15;
	const uint64_t *words = metadata->pt;
	const struct perf_event_attr *attr =
		perfdata_attrs_of_type(&metadata->attrs, words[PERFDATA_PT_PMU_TYPE]);
	if (!metadata->has_pt || !attr)
		return (struct trace_setup){ 0 };

	struct trace_setup setup = {
		.config.cpuid_0x15_eax = (uint32_t)words[PERFDATA_PT_CPUID_0X15_EAX],
		.config.cpuid_0x15_ebx = (uint32_t)words[PERFDATA_PT_CPUID_0X15_EBX],
		.config.mtc_period = (uint8_t)MIN(
			field(attr->config, words[PERFDATA_PT_MTC_PERIOD_MASK]), max_mtc_period),
		.config.nominal_ratio = (uint8_t)words[PERFDATA_PT_NOMINAL_RATIO],
		.config.has_kernel = !attr->exclude_kernel,
		.config.counts_instructions = metadata->traits.counts_instructions,
		.traits = metadata->traits,
		.is_timed = words[PERFDATA_PT_CAP_USER_TIME_ZERO] && words[PERFDATA_PT_TIME_MULT] &&
			    words[PERFDATA_PT_TIME_SHIFT] < 64 &&
			    (attr->config & words[PERFDATA_PT_TSC_MASK]) &&
			    (attr->sample_type & PERF_SAMPLE_TIME),
		.compresses_returns = !(attr->config & words[PERFDATA_PT_NORETCOMP_MASK]),
		.is_filtered = words[PERFDATA_PT_FILTER_LENGTH],
		.is_snapshot = words[PERFDATA_PT_SNAPSHOT],
		.has_values = metadata->has_values,
	};
	if (setup.traits.has_errata)
		read_processor(metadata->cpuid, &setup.config);
	if (!setup.is_timed)
		return setup;

	setup.config.clock = (struct trace_clock){
		.zero = words[PERFDATA_PT_TIME_ZERO],
		.mult = (uint32_t)words[PERFDATA_PT_TIME_MULT],
		.shift = (uint16_t)words[PERFDATA_PT_TIME_SHIFT],
	};
	if (attr->config & words[PERFDATA_PT_MTC_MASK])
		setup.tick = mtc_nanoseconds(&setup.config);
	setup.has_cycles = attr->config & words[PERFDATA_PT_CYC_MASK];
	return setup;
}
