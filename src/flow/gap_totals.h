/* The gaps that were shown, counted for the summary. */
#pragma once

#include "timeline/item.h"

/* Zeroed means none. */
struct gap_totals {
	uint64_t counts[GAP_REASONS];
	uint64_t lost_records;
	/* Those of GAP_NO_CODE that are in memory without a file. */
	uint64_t anonymous;
	/* Each distinct gap.problem (const char *), in order of first appearance; or NULL. */
	GPtrArray *problems;
};

void gap_totals_add(struct gap_totals *totals, const struct gap *gap);
void gap_totals_deinit(struct gap_totals *totals);
