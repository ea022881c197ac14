/* Joins the chunks of one trace stream, and cuts the result at PSBs and at losses. */
#pragma once

#include "decoder/segment.h"
#include "perfdata/metadata.h"

/* What follows a segment. */
enum trace_hole {
	HOLE_NONE,
	HOLE_LOST,
	HOLE_VMX,
	/* Trace that was overwritten before a snapshot was taken. */
	HOLE_OVERWRITTEN,
	/* Tracing was off while a snapshot was copied, which matters only if a thread ran. */
	HOLE_PAUSE,
	/* The file ends before the stream may have. */
	HOLE_CUT,
	/* A compressed chunk does not unpack. */
	HOLE_DAMAGED,
};

struct trace_cutter;

/*
 * Trace that restarts after a snapshot has no PSB, but decodes on. With `restarts` it is not cut
 * there, and its TSC is appended (uint64_t). That array is borrowed, and may be NULL.
 */
struct trace_cutter *trace_cutter_create(GArray *restarts);
void trace_cutter_destroy(struct trace_cutter *cutter);

/* Chunks come in stream order. With `is_snapshot` one may repeat trace, which is then dropped. */
void trace_cutter_add_chunk(struct trace_cutter *cutter, const struct perfdata_chunk *chunk,
			    bool is_snapshot);
/* Bytes were dropped at this offset of the stream. Called after the last chunk was added. */
void trace_cutter_add_loss(struct trace_cutter *cutter, uint64_t offset, enum trace_hole hole);

/* Likewise called last, if threads may have run on after the stream's end. */
void trace_cutter_add_end(struct trace_cutter *cutter, enum trace_hole hole);

struct trace_cut {
	struct segment segment; /* empty for a stretch without any PSB */
	enum trace_hole hole;
};

/* The segment's bytes go into `buffer`. False at the end of the stream. */
bool trace_cutter_next(struct trace_cutter *cutter, GByteArray *buffer, struct trace_cut *ret);
