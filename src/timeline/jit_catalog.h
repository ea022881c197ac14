/* Each process's perf map and jitdump: from the recording, or else from disk. */
#pragma once

#include "perfdata/metadata.h"
#include "perfdata/record.h"
#include "timeline/jit_index.h"

/* Either may be NULL. Times are the recording's. Complete once the first pass is over. */
struct jit_code {
	struct jit_index *dump, *map;
};

/* Both arguments must outlive the result. */
struct jit_catalog *jit_catalog_create(const struct perfdata_metadata *metadata,
				       const struct binary_options *options);
void jit_catalog_destroy(struct jit_catalog *catalog);

/* The process's JIT symbols, if the record maps a jitdump or code memory; otherwise NULL. */
const struct jit_code *jit_catalog_add_mapping(struct jit_catalog *catalog,
					       const struct perfdata_record *record);
/* Lines for the user, about files that could not be used in full. */
const GPtrArray *jit_catalog_notes(const struct jit_catalog *catalog);
