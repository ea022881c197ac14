#include "timeline/merge_unplaced.h"

/* The stretch that starts with the stream's next branch. */
static struct stretch measure_stretch(const struct merge *merge, struct trace_stream *stream)
{
	const struct branch *enable = stream->next;
	const struct branch *tick = MAX(stream->next_tick, enable);
	while (tick < stream->end && tick->time <= enable->time)
		tick++;
	stream->next_tick = tick;

	struct stretch stretch = { .enable = enable, .last = enable };
	if (tick < stream->end)
		stretch.latest = tick->time;
	else
		trace_streams_next_time(merge->traces, stream->index, &stretch.latest);
	if (merge->setup->tick)
		stretch.latest = MIN(stretch.latest, enable->time + merge->setup->tick);
	return stretch;
}

/* Other gaps end at the next enable at the latest, so they hide no switch. */
static bool may_hide_switch(const struct branch *branch)
{
	return branch->kind == BRANCH_GAP &&
	       (branch->detail == BRANCH_GAP_OVERFLOW || branch->detail == BRANCH_GAP_BAD_PACKET);
}

/* The last branch of the stretch that starts at `first`; NULL if it runs past the next tick. */
static const struct branch *find_last(const struct trace_stream *stream, const struct branch *first)
{
	const struct branch *branch = first + 1;
	for (; branch < stream->end && branch->kind != BRANCH_ENABLE; branch++) {
		if (may_hide_switch(branch))
			return branch;
		if (branch >= stream->next_tick)
			return NULL;
	}
	uint8_t kind = branch[-1].kind;
	bool has_stopped = kind == BRANCH_SYSCALL || kind == BRANCH_INTERRUPT ||
			   kind == BRANCH_DISABLE || kind == BRANCH_GAP;
	return branch < stream->end || has_stopped || !stream->has_sequel ? branch - 1 : NULL;
}

static bool has_lagging_clock(const struct merge *merge)
{
	return merge->setup->is_timed && !merge->setup->traits.times_every_switch;
}

enum placement merge_place(const struct merge *merge, struct trace_stream *stream)
{
	const struct trace_setup *setup = merge->setup;
	if (!has_lagging_clock(merge) || stream->next->kind != BRANCH_ENABLE ||
	    stream->slice + 1 == stream->source->slices->len)
		return PLACEMENT_HERE;
	struct stretch stretch = measure_stretch(merge, stream);
	if (slice_at(stream, stream->slice + 1)->start > stretch.latest)
		return PLACEMENT_HERE;
	stretch.last = find_last(stream, stream->next);
	bool has_every_syscall =
		merge->has_syscalls && !setup->is_filtered && stream->gap_time < stream->next->time;
	const struct witnesses witnesses = {
		.threads = merge->threads,
		.now = stream->time,
		.slice_has_run = stream->slices_run > stream->slice,
		.syscalls = has_every_syscall ? merge->sideband : NULL,
	};
	return placement_judge(&stretch, stream->source->slices, stream->slice, &witnesses);
}

bool merge_has_foreign_code(const struct merge *merge, const struct trace_stream *stream)
{
	const struct branch *start = stream->next;
	if (!has_lagging_clock(merge) ||
	    (start->kind != BRANCH_ENABLE && start->kind != BRANCH_SYNC))
		return false;
	const struct time_slice *decoded = placement_find_code(stream->source->slices, start->time,
							       merge->setup->tick, start->to);
	return !placement_shares_code(decoded, slice_at(stream, stream->slice), start->time,
				      start->to);
}

bool merge_step_unplaced(struct merge *merge, struct trace_stream *stream,
			 struct timeline_item *item)
{
	const struct time_slice *slice = slice_at(stream, stream->slice);
	struct recorded_thread *thread = thread_of(merge, slice);
	if (thread)
		*item = lose_thread(merge, stream, thread, GAP_UNPLACED);

	uint64_t latest = measure_stretch(merge, stream).latest;
	if (stream->slice + 1 < stream->source->slices->len && slice[1].start <= latest) {
		stream->slice++;
		stream->time = MAX(stream->time, slice[1].start);
		return thread;
	}
	stream->is_unplaced = false;
	stream->slices_run = stream->slice + 1;
	stream->gap_time = stream->next->time;
	while (stream->next < stream->next_tick &&
	       (stream->next->kind != BRANCH_ENABLE || find_last(stream, stream->next)))
		stream->next++;
	skip_to_next_stretch(stream);
	/* The syscalls of what was dropped must pass first, or later instructions claim them. */
	if (latest != UINT64_MAX)
		stream->time = MAX(stream->time, latest);
	return thread;
}
