/* Puts each record where it belongs: in the file, or with --snapshot in the backlog. */
#pragma once

#include "record/sink/code/mapped_code.h"
#include "record/sink/observation.h"
#include "record/sink/snapshot/snapshots.h"

/* Borrows all three. */
struct store {
	struct perfdata_writer *writer;
	struct mapped_code *code;
	/* NULL without --snapshot. */
	struct snapshots *snapshots;
};

void store_record(const struct store *store, const struct perf_event_header *record);
void store_sample(const struct store *store, const struct observation *observation,
		  const struct perf_event_header *sample);
/* `size` includes what follows the event. */
void store_event(const struct store *store, enum backlog_kind kind, enum extension_event_type type,
		 const struct extension_event *event, uint32_t size);
/* Only with snapshots. The last two are as in struct backlog_entry. */
void store_hold_trace(const struct store *store, const struct perfdata_auxtrace *chunk,
		      struct iovec packets, uint64_t time, uint32_t checkpoint);
void store_generated_code(const struct store *store, const struct perf_event_header *mapping,
			  const char *name, const GByteArray *image);
/* Only with snapshots, which then need not keep that code for the future. */
void store_unmapping(const struct store *store, const struct perfdata_writer_trailer *trailer,
		     uint64_t start, uint64_t end);
