/* What must be known about the recording machine to read its trace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* ns = zero + (tsc * mult >> shift), wrapping in 64 bits. A zero `mult` means no time. */
struct trace_clock {
	uint64_t zero;
	uint32_t mult;
	uint16_t shift;
};

struct trace_config {
	/* All zero if the recording does not name an Intel processor. */
	uint16_t family;
	uint8_t model, stepping;
	/* CPUID leaf 0x15: the TSC runs at ebx / eax times the crystal clock. */
	uint32_t cpuid_0x15_eax, cpuid_0x15_ebx;
	uint8_t mtc_period;
	uint8_t nominal_ratio;
	/* The trace holds kernel-mode stretches too. */
	bool has_kernel;
	/* Fill in branch.instructions. Only libipt counts, so this is for small traces. */
	bool counts_instructions;
	/* Yield BRANCH_CROSSING, by code_source.part_at. */
	bool reports_crossings;
	struct trace_clock clock;
};

static inline uint64_t trace_clock_to_ns(const struct trace_clock *clock, uint64_t tsc)
{
	return clock->zero + (uint64_t)((unsigned __int128)tsc * clock->mult >> clock->shift);
}
