#include "timeline/merge_holes.h"

/* A thread that leaves its processor this soon after its trace stops has not run in between. */
enum { MAX_SWITCH_DELAY = 20000 };

uint64_t merge_pause_end(const struct merge *merge, const struct trace_stream *stream)
{
	const GArray *restarts = stream->source->restarts;
	if (!restarts || stream->restart == restarts->len || stream->next == stream->end)
		return 0;
	uint64_t time = trace_clock_to_ns(&merge->setup->config.clock,
					  g_array_index(restarts, uint64_t, stream->restart));
	return stream->next->time >= time ? time : 0;
}

static enum gap_reason reason_for(enum trace_hole hole)
{
	if (hole == HOLE_OVERWRITTEN || hole == HOLE_PAUSE)
		return GAP_SNAPSHOT;
	if (hole == HOLE_CUT)
		return GAP_CUT;
	if (hole == HOLE_DAMAGED)
		return GAP_BAD_PACKET;
	return hole == HOLE_VMX ? GAP_VMX : GAP_LOST;
}

/* A thread gets one gap for all that lies between two stretches of its trace. */
static bool opens_snapshot_gap(const struct trace_stream *stream, enum trace_hole hole,
			       uint64_t hole_end, struct recorded_thread *thread)
{
	const struct time_slice *slice = slice_at(stream, stream->slice);
	bool was_leaving = !stream->is_past_first_slice && slice->start <= stream->time &&
			   slice->end <= MIN(hole_end, stream->time + MAX_SWITCH_DELAY);
	bool missed_nothing = hole == HOLE_PAUSE && (was_leaving || slice->start >= hole_end);
	if (missed_nothing && was_leaving && thread->resume_address)
		thread->paused_at = thread->resume_address;
	if (missed_nothing || !slice->tid || thread->is_between_snapshots)
		return false;
	thread->is_between_snapshots = true;
	thread->paused_at = 0;
	return true;
}

bool merge_step_hole(struct merge *merge, struct trace_stream *stream, struct timeline_item *item)
{
	uint64_t hole_end = merge_pause_end(merge, stream);
	bool is_restart = hole_end;
	enum trace_hole hole = is_restart ? HOLE_PAUSE : stream->hole;
	if (!is_restart)
		trace_streams_next_time(merge->traces, stream->index, &hole_end);
	if (!stream->is_in_hole) {
		stream->is_in_hole = true;
		stream->is_past_first_slice = false;
		stream->slice =
			MAX(stream->slice, time_slices_find(stream->source->slices, stream->time));
		stop_running(stream, 0);
		/* A hole at the start of the stream waits for its first thread. */
		if (!stream->time && slice_at(stream, stream->slice)->start) {
			stream->time = slice_at(stream, stream->slice)->start;
			return false;
		}
	}
	const struct time_slice *slice = slice_at(stream, stream->slice);
	struct recorded_thread *thread = threads_get(
		merge->threads, slice->process ? slice->process->pid : PERFDATA_NO_ID, slice->tid);
	enum gap_reason reason = reason_for(hole);
	bool is_shown =
		reason != GAP_SNAPSHOT || opens_snapshot_gap(stream, hole, hole_end, thread);
	*item = lose_thread(merge, stream, thread, reason);

	if (stream->slice + 1 < stream->source->slices->len && slice[1].start < hole_end) {
		stream->slice++;
		stream->time = MAX(stream->time, slice[1].start);
		stream->is_past_first_slice = true;
		return is_shown;
	}
	stream->is_in_hole = false;
	if (is_restart)
		stream->restart++;
	else
		stream->hole = HOLE_NONE;
	return is_shown;
}

bool merge_ran_on_in_pause(const struct trace_stream *stream)
{
	uint64_t address = stream->thread->paused_at;
	stream->thread->paused_at = 0;
	return address && address != stream->next->to;
}
