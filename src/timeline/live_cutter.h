/*
 * Cuts a trace stream that is still growing. Its last period may stay unfinished for as long as a
 * thread blocks, and can be decoded only from its PSB. So it is handed out again whenever more of
 * it is certain: each time from the PSB, up to where tracing last stopped.
 */
#pragma once

#include "decoder/segment.h"
#include "perfdata/metadata.h"

struct live_cutter;

struct live_cutter *live_cutter_create(void);
void live_cutter_destroy(struct live_cutter *cutter);

/* Copies the chunk, which must follow the last without a loss, and end between two packets. */
void live_cutter_add_chunk(struct live_cutter *cutter, const struct perfdata_chunk *chunk);

struct live_cut {
	struct segment segment; /* lasts until the next chunk is added */
	/* The next segment will start with this one. */
	bool is_partial;
};

/* False if there is nothing new. `is_final` says that no more chunks will come. */
bool live_cutter_next(struct live_cutter *cutter, bool is_final, struct live_cut *ret);
/* After a false from that: tracing is on at the end, so the next branches may be old. */
bool live_cutter_is_running(const struct live_cutter *cutter);
