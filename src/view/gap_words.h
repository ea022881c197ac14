/* Gaps in words. */
#pragma once

#include "flow/gap_totals.h"
#include "timeline/timeline.h"

/* The `reason` of the jsonl format. */
const char *gap_reason_name(enum gap_reason reason);
/* Appends what is missing and why, such as `overflow: the processor dropped trace`. */
void gap_append_description(const struct gap *gap, GString *out);
/* Lines (char *) that count the gaps and say what would close them; empty if there were none. */
GPtrArray *gap_totals_summarise(const struct gap_totals *totals,
				const struct timeline_facts *facts);
