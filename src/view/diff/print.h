/* The findings as text and as JSON lines. docs/diff.md describes both. */
#pragma once

#include "view/diff/findings.h"

struct diff_layout {
	/* How many of each run's differences to list. */
	uint64_t top;
	/* Part of a run was not compared, so the two cannot be called the same. */
	bool is_incomplete;
	GPtrArray *notes; /* printable lines (char *) */
};

void diff_append_text(const struct findings *findings, const struct diff_layout *layout,
		      GString *out);
void diff_append_jsonl(const struct findings *findings, const struct diff_layout *layout,
		       GString *out);
