/* Makes the branches for both the fast and the libipt decoder, so that they agree. */
#pragma once

#include "decoder/branch.h"
#include "decoder/site.h"

struct report {
	struct branch_batch *batch;
	/* Decoding gives the period up once the batch holds more than this. */
	size_t limit;
	const struct code_source *code;
	struct site_cache *sites;
	bool reports_crossings;
	/* These apply to the next branch. */
	const void *space;
	enum pt_exec_mode mode;
	uint64_t time;
	uint32_t instructions;
	bool in_transaction;
	/*
	 * Where instructions start is not known from an unusual one to the next branch, so a
	 * crossing out of `last_known_part` waits for that.
	 */
	bool is_adrift;
	const void *last_known_part;
};

static inline const struct site *report_site(struct report *report, uint64_t address)
{
	return site_cache_get(report->sites, report->code, report->space, report->mode, address);
}

static inline void report_advance(struct report *report, uint64_t time)
{
	if (time > report->time)
		report->time = time;
}

/* The kind, flags and size with which a taken branch is reported. */
struct branch report_describe(struct instruction instruction);

/*
 * Whether a step from one part to another gives a crossing. A call starts outside every part. Other
 * reported branches may land in a frame that is in any.
 */
static inline bool report_is_crossing(const void *from, const void *to, bool is_reported,
				      bool pushes_return)
{
	return is_reported ? to || !pushes_return : to != from;
}

/* BRANCH_ENABLE or BRANCH_SYNC. Asks which space runs now. */
void report_start(struct report *report, enum branch_kind kind, uint64_t to, uint8_t flags);

/* The instruction at `from` was followed by the one at `to`. Reported if a stack may change. */
void report_step(struct report *report, const struct site *from, uint64_t to);

/* `count` instructions ran in a row from `start`. Reports the crossings among them. */
void report_block(struct report *report, uint64_t start, uint32_t count, bool counts_instructions);

/* Tracing stopped after `last` ran, or with nothing run (NULL). `to` may be 0. */
void report_stop(struct report *report, const struct site *last, uint64_t to, uint8_t flags);

void report_interrupt(struct report *report, uint64_t at, uint8_t flags);
void report_async(struct report *report, uint64_t from, uint64_t to);
void report_gap(struct report *report, enum branch_gap reason, uint64_t from, uint64_t to);

static inline bool report_is_full(const struct report *report)
{
	return report->batch->count > report->limit;
}
