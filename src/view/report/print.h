/* A report as text for people, or as JSON lines. */
#pragma once

#include "view/report/table.h"

struct report_layout {
	/* A bit for each table. */
	unsigned tables;
	/* Rows of each; 0 for the overview, which fits a screen and shortens call paths. */
	uint64_t top;
	/* What a row of the first table stands for. */
	const char *grouping;
	/* Text leaves these columns out, to stay narrow. */
	unsigned hidden_columns;
};

/* As --table spells them; ends with NULL. */
extern const char *const report_table_names[];

void report_append_text(const struct report *report, const struct report_layout *layout,
			GString *out);
void report_append_jsonl(const struct report *report, const struct report_layout *layout,
			 GString *out);
