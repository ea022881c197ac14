/* What sysfs says of the intel_pt PMU. SYSFS_PATH stands in for /sys, as it does in perf. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct pt_pmu {
	char *directory;
	uint32_t type;
	/* The ratio of the time stamp counter to the crystal: EBX and EAX of CPUID leaf 0x15. */
	uint32_t tsc_numerator, tsc_denominator;
	uint32_t nominal_ratio;
};

/* False if there is no such PMU. Either way `pmu` may be deinitialised. */
bool pt_pmu_init(struct pt_pmu *pmu);
void pt_pmu_deinit(struct pt_pmu *pmu);

/* The config bits that hold a term, or 0 if the driver does not know it. */
uint64_t pt_pmu_term_mask(const struct pt_pmu *pmu, const char *term);
/* A file under caps/, or `missing` if there is none. */
uint64_t pt_pmu_cap(const struct pt_pmu *pmu, const char *name, uint64_t missing);
/* The known terms, separated by commas. The caller frees the result. */
char *pt_pmu_list_terms(const struct pt_pmu *pmu);
