#include "decoder/timing.h"

/* The value nearest to the reference that has the given low 56 bits. */
static uint64_t widen_tsc(uint64_t payload, uint64_t reference)
{
	const uint64_t wrap = UINT64_C(1) << 56;
	uint64_t ahead = (payload - reference) & (wrap - 1);

	if (ahead < wrap / 2 || reference < wrap - ahead)
		return reference + ahead;
	return reference + ahead - wrap;
}

void timing_on_tsc(struct timing *timing, uint64_t payload)
{
	timing->tsc = timing->cycle_tsc = widen_tsc(payload, timing->reference_tsc);
	timing->cycle_sum = 0;
	timing->has_tsc = timing->config->clock.mult != 0;
	timing->has_crystal = false;
	timing->cycles_are_fresh = true;
}

void timing_on_tma(struct timing *timing, uint16_t crystal, uint16_t fast_counter)
{
	const struct trace_config *config = timing->config;

	if (!timing->has_tsc || timing->has_crystal || !config->cpuid_0x15_eax ||
	    !config->cpuid_0x15_ebx)
		return;
	timing->has_crystal = true;
	timing->crystal_tsc = timing->cycle_tsc - fast_counter;
	/* With a long period the first MTC has high bits that a TMA lacks. */
	timing->crystal_mask = ((256U << timing_mtc_shift(config)) - 1) & UINT16_MAX;
	timing->crystal = crystal & timing->crystal_mask;
}

void timing_on_cbr(struct timing *timing, uint8_t ratio)
{
	if (!ratio)
		return;
	timing->bus_ratio = ratio;
	timing->cycle_ticks = ((uint64_t)timing->config->nominal_ratio << 16) / ratio;
}

uint64_t timing_convert(const struct timing *timing, uint64_t payload)
{
	const struct trace_clock *clock = &timing->config->clock;

	return clock->mult ? trace_clock_to_ns(clock, widen_tsc(payload, timing->reference_tsc))
			   : 0;
}
