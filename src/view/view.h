/* An output that prints events as lines. Batches are formatted independently, in parallel. */
#pragma once

#include "flow/flow.h"
#include "view/wall_time.h"

/* All that a view may know beyond the batch. */
struct view_context {
	const struct timeline_facts *facts;
	uint64_t start_time; /* of the first event */
	/* Of the event before the batch; NULL for the first batch. */
	const struct thread_identity *previous_thread;
	/* Something has been printed before. */
	bool is_continued;
	bool has_colour, hides_time;
	/* Each line names its thread; and this is the batch from which that holds. */
	bool labels_threads, begins_labels;
	/* The batches have call paths in place of calls and returns: see path_fold.h. */
	bool shows_paths;
	/*
	 * To show the time since a thread's previous line: that line's time (uint64_t *), by
	 * thread. Formatting updates it, so batches are then formatted one at a time.
	 */
	GHashTable *line_times;
	struct wall_time wall;
	/* For the flat view, which otherwise has no durations, and only the caller. */
	bool shows_durations, shows_whole_paths;
	/* From the view's `create_state`. With one, too, batches are formatted one at a time. */
	void *state;
};

struct view {
	const char *name;
	bool wants_raw, replaces_tail_callers; /* see flow_options */
	bool renumbers;			       /* see flow_filter */
	bool shows_off_cpu;		       /* it takes FLOW_OFF_CPU */
	/* Both or neither. */
	void *(*create_state)(void);
	void (*destroy_state)(void *state);
	/* Appends a batch, which is not empty, to `out`. Runs on any thread. */
	void (*format)(const struct view_context *context, const struct flow_batch *batch,
		       GString *out);
};

extern const struct view tree_view, flat_view, callindent_view, jsonl_view;
