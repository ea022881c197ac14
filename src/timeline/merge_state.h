/* The state of a merge, for the files that make it up. */
#pragma once

#include "timeline/merge.h"
#include "timeline/tournament.h"

struct trace_stream {
	size_t index;
	const struct stream_source *source;
	struct branch *next, *end;
	/* No branch from `next` up to here is later than `time`. */
	const struct branch *later;
	enum trace_hole hole; /* after `end` */
	/* Another segment follows `end` directly. */
	bool has_sequel;
	/* The hole has begun, and the slices that it covers are being passed. */
	bool is_in_hole, is_past_first_slice;
	/* The first of the source's restarts that has not been passed. */
	guint restart;
	bool has_ended;
	/* Live: by sideband_time_waited(), until when it holds the others up at its end; or 0. */
	int64_t awaited_until;
	/* No later than its next event. */
	uint64_t time;
	/* The thread that ran last; it still does if its `running_on` points here. */
	struct recorded_thread *thread;
	guint slice;
	/* One more than the last slice that has been given any trace. */
	guint slices_run;
	/* The first branch with a later time of its own than `next`, if that is past `next`. */
	const struct branch *next_tick;
	/* The trace up to that branch has no known thread; the slices it covers are being passed.
	 */
	bool is_unplaced;
	/* The trace's own time at the last gap. Syscalls from then may lack their instructions. */
	uint64_t gap_time;
};

struct merge {
	struct sideband *sideband;
	struct trace_streams *traces;
	const struct trace_setup *setup;
	bool has_syscalls;
	struct threads *threads;
	uint64_t now;
	bool must_pop_sideband;
	bool has_skipped_trace; /* since the last boundary */
	/* To be yielded before anything else, if it has a thread. */
	struct timeline_item follow_up;
	struct tournament *order;
	size_t stream_count;
	struct trace_stream **streams;
};

static inline const struct time_slice *slice_at(const struct trace_stream *stream, guint index)
{
	return &g_array_index(stream->source->slices, struct time_slice, index);
}

static inline bool is_running(const struct trace_stream *stream)
{
	return stream->thread && stream->thread->running_on == stream;
}

static inline void stop_running(struct trace_stream *stream, uint64_t resume_address)
{
	if (!is_running(stream))
		return;
	stream->thread->running_on = NULL;
	stream->thread->resume_address = resume_address;
}

/* NULL where records were lost, and for tid 0: the idle task, or one that is no target. */
static inline struct recorded_thread *thread_of(struct merge *merge, const struct time_slice *slice)
{
	return slice->process && slice->tid
		       ? threads_get(merge->threads, slice->process->pid, slice->tid)
		       : NULL;
}

/* Up to where the decoder next chose its code. */
static inline void skip_to_next_stretch(struct trace_stream *stream)
{
	while (stream->next < stream->end && stream->next->kind != BRANCH_ENABLE &&
	       stream->next->kind != BRANCH_SYNC)
		stream->next++;
}

static inline void skip_stretch(struct trace_stream *stream)
{
	stream->next++;
	skip_to_next_stretch(stream);
}

/* Trace of `thread` is missing from here on. */
static inline struct timeline_item gap_item(const struct merge *merge,
					    const struct trace_stream *stream,
					    const struct recorded_thread *thread,
					    enum gap_reason reason)
{
	return (struct timeline_item){
		.type = TIMELINE_GAP,
		.thread = thread,
		.cpu = stream->source->cpu,
		.time = merge->now,
		.gap = { .reason = reason, .extent = GAP_IN_TRACE },
	};
}

/* The same at the stream's own time, for a thread whose place is then no longer known. */
static inline struct timeline_item lose_thread(struct merge *merge,
					       const struct trace_stream *stream,
					       struct recorded_thread *thread,
					       enum gap_reason reason)
{
	thread->has_trace = true;
	thread->resume_address = 0;
	merge->now = MAX(merge->now, stream->time);
	return gap_item(merge, stream, thread, reason);
}
