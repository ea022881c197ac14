/* A recording's trace streams, decoded a segment at a time by the pool, ahead of their use. */
#pragma once

#include "base/task_pool.h"
#include "decoder/decoder.h"
#include "timeline/first_pass.h"
#include "timeline/trace_setup.h"

/* What a stream was recorded for. Immutable. */
struct stream_source {
	int32_t cpu; /* PERFDATA_NO_ID for the ring of one thread */
	/* struct time_slice; a single endless one where switches are not known or not usable. */
	GArray *slices;
	/* uint64_t: each TSC at which tracing went on after a snapshot. May be NULL. */
	GArray *restarts;
};

struct decoded_segment {
	struct branch_batch batch; /* the taker may change the branches */
	enum trace_hole hole;
};

struct trace_streams;

/* All arguments must outlive the result. */
struct trace_streams *trace_streams_create(const struct perfdata_metadata *metadata,
					   const struct first_pass *first_pass,
					   const struct trace_setup *setup,
					   enum decoder_method method, struct task_pool *pool);
void trace_streams_destroy(struct trace_streams *streams);

/* Live: takes in more chunks, which may begin streams and renew those that had ended. */
void trace_streams_extend(struct trace_streams *streams, const GArray *chunks,
			  const struct first_pass *first_pass, bool is_final);
/* At a stream's end: it is live and its thread runs, so earlier branches may be yet to come. */
bool trace_streams_is_running(const struct trace_streams *streams, size_t index);

/* Before any take: drops, undecoded, the segments that are known to end before `time`. */
void trace_streams_skip_to(struct trace_streams *streams, uint64_t time);

size_t trace_streams_count(const struct trace_streams *streams);
const struct stream_source *trace_streams_source(const struct trace_streams *streams, size_t index);

/* When the stream's next segment starts. False at its end. */
bool trace_streams_next_time(const struct trace_streams *streams, size_t index, uint64_t *ret);
/* The stream's next segment, which must exist. It lasts until the stream's next take. */
struct decoded_segment *trace_streams_take(struct trace_streams *streams, size_t index);
