/* A flow as nested slices on one track per thread: what the timeline formats share. */
#pragma once

#include "view/export/export.h"
#include "view/export/spool.h"
#include "view/labels.h"

enum slice_phase { SLICE_BEGIN, SLICE_END, SLICE_INSTANT };
enum { SLICE_MAX_DETAILS = 4 };

struct slice_detail {
	const char *key;
	const char *text; /* NULL for `number` */
	uint64_t number;
};

struct slice_track {
	uint64_t number; /* counts up from 1 */
	/* Viewers identify a thread by these, so a reused id is replaced by a made-up one. */
	int32_t pid, tid;
};

struct slice_edge {
	enum slice_phase phase;
	const struct slice_track *track;
	/* Nanoseconds from the first event. They rise strictly on each track, since viewers that
	 * sort by time would otherwise lose the nesting. */
	uint64_t time;
	const struct label *label; /* NULL for an instant */
	const char *name;
	const char *category; /* NULL for a call that was seen */
	struct slice_detail details[SLICE_MAX_DETAILS];
	size_t detail_count;
};

struct slice_writer {
	/* Before a track's first edge, and whenever its thread is renamed. */
	void (*name_track)(struct slice_writer *writer, const struct slice_track *track,
			   const char *name);
	void (*write_edge)(struct slice_writer *writer, const struct slice_edge *edge);
	struct spool spool;
};

/* Runs to the end of the flow, or until the spool fails. */
void slices_write(const struct export_job *job, struct slice_writer *writer);
