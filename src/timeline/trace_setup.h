/* How a recording's Intel PT was configured. All of it comes from the file. */
#pragma once

#include "decoder/config.h"
#include "perfdata/metadata.h"

struct trace_setup {
	struct trace_config config;
	struct engine_traits traits;
	bool is_timed;
	bool is_snapshot;
	bool has_values;
	/* Nanoseconds between MTC packets; 0 if time moves only now and then. */
	uint64_t tick;
	bool has_cycles;
	bool compresses_returns;
	/* Address filters were set. */
	bool is_filtered;
	/* As in timeline_options. */
	bool lists_brief_calls;
	/* The file lacks its end, so the streams may end at different times. */
	bool is_cut_short;
	/* The file is still being written, and the pool has one thread. */
	bool is_live;
};

struct trace_setup trace_setup_read(const struct perfdata_metadata *metadata);

/* Why the PT settings give no branches that can be read, with the remedy; NULL if they do. */
const char *trace_setup_find_obstacle(const struct perfdata_metadata *metadata);
