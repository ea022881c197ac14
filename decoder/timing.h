/* The time that TSC, TMA, MTC, CYC and CBR packets add up to. */
#pragma once

#include "decoder/config.h"

struct timing {
	const struct trace_config *config;
	uint64_t reference_tsc;
	uint64_t tsc;
	/* The crystal counter, as far as packets give it, and the TSC when it had that value. */
	uint32_t crystal, crystal_mask;
	uint64_t crystal_tsc;
	/* TSC ticks per core cycle, and those counted since `cycle_tsc`; both times 2^16. */
	uint64_t cycle_ticks, cycle_sum;
	uint64_t cycle_tsc;
	uint8_t bus_ratio;
	bool has_tsc, has_crystal;
	/* A CYC counts from the previous CYC, so only an MTC that follows one restarts the sum. */
	bool cycles_are_fresh;
};

void timing_on_tsc(struct timing *timing, uint64_t payload);
void timing_on_tma(struct timing *timing, uint16_t crystal, uint16_t fast_counter);
void timing_on_cbr(struct timing *timing, uint8_t ratio);

/* Nanoseconds for the 56 bits of a TSC packet; 0 in a trace without time. */
uint64_t timing_convert(const struct timing *timing, uint64_t payload);

static inline uint32_t timing_mtc_shift(const struct trace_config *config)
{
	return config->mtc_period & 15U;
}

static inline void timing_on_mtc(struct timing *timing, uint8_t payload)
{
	const struct trace_config *config = timing->config;

	if (!timing->has_crystal)
		return;
	uint32_t crystal = (uint32_t)payload << timing_mtc_shift(config);
	uint64_t elapsed = (crystal - timing->crystal) & timing->crystal_mask;

	timing->crystal = crystal;
	timing->crystal_mask = (256U << timing_mtc_shift(config)) - 1;
	timing->crystal_tsc += elapsed * config->cpuid_0x15_ebx / config->cpuid_0x15_eax;
	timing->tsc = timing->crystal_tsc;
	if (timing->cycles_are_fresh) {
		timing->cycle_tsc = timing->tsc;
		timing->cycle_sum = 0;
		timing->cycles_are_fresh = false;
	}
}

static inline void timing_on_cyc(struct timing *timing, uint64_t cycles)
{
	timing->cycle_sum += cycles * timing->cycle_ticks;
	timing->cycles_are_fresh = true;

	uint64_t tsc = timing->cycle_tsc + (timing->cycle_sum >> 16);
	if (tsc > timing->tsc)
		timing->tsc = tsc;
}

/* Nanoseconds; 0 before the first TSC packet and in a trace without time. */
static inline uint64_t timing_now(const struct timing *timing)
{
	return timing->has_tsc ? trace_clock_to_ns(&timing->config->clock, timing->tsc) : 0;
}
