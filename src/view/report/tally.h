/* Adds up a flow. docs/viewing.md says what each number means. */
#pragma once

#include "flow/flow.h"
#include "view/call_tree.h"
#include "view/report/table.h"

/* What a row of the first table stands for. */
enum report_grouping { BY_FUNCTION, BY_LIBRARY, BY_THREAD, BY_CGROUP };

struct tally_options {
	enum report_grouping grouping;
	bool wants_paths, wants_percentiles;
	bool wants_files; /* which the flow must too */
	/* Rows go by name alone, since ids and file names differ from run to run. */
	bool is_for_comparison;
	/* The flow yields every FLOW_OFF_CPU. */
	bool counts_off_cpu;
	/* If not NULL, is given every event too. */
	struct call_tree *tree;
	/* The tables stay empty. */
	bool wants_only_tree;
};

/* Reads `flow` to its end. */
struct report *report_tally(struct flow *flow, const struct timeline_facts *facts,
			    const struct tally_options *options);
