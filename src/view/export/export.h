/* Writes a flow in the formats of other tools. docs/viewing.md describes them. */
#pragma once

#include "flow/flow.h"

struct export_job {
	struct flow *flow;
	const struct timeline_facts *facts;
	int fd;
	/* Receives printable lines (char *, to be freed) on how to read the result. */
	GPtrArray *notes;
	/* Of folded stacks and flame graphs: in place of what the recording measures best. */
	bool weighs_calls;
};

/* Each returns 0, or the errno of the write that failed. */
int export_perfetto(const struct export_job *job);
int export_chrome(const struct export_job *job);
int export_folded(const struct export_job *job);
int export_flamegraph(const struct export_job *job);
