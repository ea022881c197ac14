#include "timeline/merge.h"

#include "timeline/merge_holes.h"
#include "timeline/merge_unplaced.h"
#include "timeline/side_items.h"

#include <asm/unistd_64.h>

/* Interpolated trace times may run ahead of the sideband's by up to this many nanoseconds. */
enum { MAX_SKEW = 5000 };

/* Whether a stream that has ended for now may yet get branches from before the others' next. */
static bool is_awaited(const struct merge *merge, struct trace_stream *stream)
{
	if (!trace_streams_is_running(merge->traces, stream->index))
		return false;
	int64_t now = sideband_time_waited(merge->sideband);
	if (!stream->awaited_until)
		stream->awaited_until = now + LIVE_PATIENCE_US;
	return now < stream->awaited_until;
}

/* Brings `time` up to date after events were taken. */
static void look_ahead(const struct merge *merge, struct trace_stream *stream)
{
	uint64_t time = 0;
	if (stream->next < stream->end)
		time = merge_pause_end(merge, stream) ? 0 : stream->next->time;
	else if (!stream->hole)
		stream->has_ended = !trace_streams_next_time(merge->traces, stream->index, &time);
	if (!stream->has_ended) {
		stream->time = MAX(stream->time, time);
		stream->awaited_until = 0;
	}
	bool is_out = stream->has_ended && !is_awaited(merge, stream);
	tournament_set(merge->order, stream->index,
		       is_out ? TOURNAMENT_OUT : MIN(stream->time, TOURNAMENT_OUT - 1));
}

void merge_extend(struct merge *merge)
{
	size_t count = trace_streams_count(merge->traces);
	merge->streams = g_renew(struct trace_stream *, merge->streams, count);
	for (size_t i = merge->stream_count; i < count; i++) {
		merge->streams[i] = g_new(struct trace_stream, 1);
		*merge->streams[i] =
			(struct trace_stream){ i, trace_streams_source(merge->traces, i) };
	}
	merge->stream_count = count;
	tournament_destroy(merge->order);
	merge->order = tournament_create(count);
	for (size_t i = 0; i < count; i++)
		look_ahead(merge, merge->streams[i]);
}

struct merge *merge_create(struct sideband *sideband, struct trace_streams *streams,
			   const struct trace_setup *setup, bool has_syscalls)
{
	struct merge *merge = g_new0(struct merge, 1);
	merge->sideband = sideband;
	merge->traces = streams;
	merge->setup = setup;
	merge->has_syscalls = has_syscalls;
	merge->threads = threads_create();
	merge_extend(merge);
	return merge;
}

void merge_destroy(struct merge *merge)
{
	if (!merge)
		return;
	threads_destroy(merge->threads);
	tournament_destroy(merge->order);
	for (size_t i = 0; i < merge->stream_count; i++)
		g_free(merge->streams[i]);
	g_free(merge->streams);
	g_free(merge);
}

/* A time by which the stream's next branch has certainly run. */
static uint64_t upper_bound(const struct merge *merge, struct trace_stream *stream)
{
	if (!merge->setup->is_timed)
		return UINT64_MAX;
	const struct branch *later = MAX(stream->later, stream->next);
	while (later < stream->end && later->time <= stream->time)
		later++;
	stream->later = later;
	uint64_t time;
	if (later < stream->end)
		time = later->time;
	else if (merge->setup->tick && stream->hole == HOLE_OVERWRITTEN)
		time = stream->time;
	else if (!trace_streams_next_time(merge->traces, stream->index, &time))
		return UINT64_MAX;
	return MAX(time, stream->time) + merge->setup->tick + MAX_SKEW;
}

/*
 * Finds the thread whose trace starts here, or none if that cannot be known. False if the stream
 * moved forward, so that other streams may now come first, or if it has become unplaced.
 */
static bool start_running(struct merge *merge, struct trace_stream *stream)
{
	stop_running(stream, 0);
	stream->slice = MAX(stream->slice, time_slices_find(stream->source->slices, stream->time));
	const struct time_slice *slice = slice_at(stream, stream->slice);
	if (slice->start > stream->time) {
		stream->time = slice->start;
		return false;
	}
	const struct recorded_thread *known = threads_find(merge->threads, slice->tid);
	if (known && known->resume_time > stream->time && known->resume_time <= slice->end) {
		stream->time = known->resume_time;
		return false;
	}
	enum placement placement = merge_place(merge, stream);
	if (placement != PLACEMENT_HERE) {
		stream->is_unplaced = placement == PLACEMENT_UNKNOWN;
		stream->slice += placement == PLACEMENT_LATER;
		return false;
	}
	stream->slices_run = stream->slice + 1;
	stream->thread = thread_of(merge, slice);
	if (stream->thread) {
		stream->thread->is_between_snapshots = false;
		stream->thread->has_trace = true;
		stream->thread->running_on = stream;
	}
	return true;
}

static void take_syscall(struct merge *merge, struct trace_stream *stream,
			 const struct timeline_item *boundary)
{
	const struct branch *branch = stream->next;
	struct recorded_thread *thread = stream->thread;
	bool is_i386 = branch->flags & BRANCH_I386;
	struct syscall_record *syscall = NULL;
	/* The 32-bit fast entries return to a landing pad, not to the next instruction. */
	if (merge->has_syscalls)
		syscall = sideband_claim_syscall(merge->sideband, thread->identity->tid,
						 is_i386 ? 0 : branch->from + branch->size,
						 upper_bound(merge, stream), MAX_SKEW);
	if (!syscall) {
		merge->follow_up = *boundary;
		merge->follow_up.type = TIMELINE_UNRECORDED_SYSCALL;
		return;
	}
	syscall->call.abi = is_i386 ? SYSCALL_ABI_I386 : SYSCALL_ABI_X86_64;
	syscall->return_address = branch->from + branch->size;
	if (!is_i386 && syscall->call.nr == __NR_rt_sigreturn)
		stop_running(stream, 0);
	if (merge->setup->is_timed)
		thread->resume_time = MAX(syscall->enter_time, syscall->exit_time);
}

static struct gap describe_gap(const struct merge *merge, const struct branch *branch,
			       const struct address_space *space)
{
	struct gap gap = { .extent = GAP_IN_TRACE, .address = branch->from };
	struct mapping mapping;
	switch ((enum branch_gap)branch->detail) {
	case BRANCH_GAP_OVERFLOW:
		gap.reason = merge->setup->traits.overflow_means_unstepped ? GAP_UNSTEPPED
									   : GAP_OVERFLOW;
		break;
	case BRANCH_GAP_MISMATCH:
		gap.reason = GAP_MISMATCH;
		break;
	case BRANCH_GAP_BAD_PACKET:
		gap.reason = GAP_BAD_PACKET;
		break;
	case BRANCH_GAP_NO_CODE:
		gap.reason = GAP_NO_CODE;
		gap.address = branch->to;
		if (address_space_find_soon(space, branch->to, &mapping)) {
			const struct module_contents *contents = module_contents(mapping.module);
			gap.problem = contents->problem;
			gap.is_anonymous = contents->state == MODULE_ANONYMOUS;
			if (contents->state == MODULE_DIFFERS)
				gap.reason = GAP_BUILD_ID;
		}
		break;
	}
	return gap;
}

static void take_boundary(struct merge *merge, struct trace_stream *stream,
			  struct timeline_item *item)
{
	struct branch *branch = stream->next;
	if (branch->kind == BRANCH_GAP)
		stream->gap_time = branch->time;
	branch->time = item->time;
	item->type = TIMELINE_BOUNDARY;
	item->follows_skipped_trace = merge->has_skipped_trace;
	merge->has_skipped_trace = false;
	item->branches = branch;
	item->count = 1;
	switch (branch->kind) {
	case BRANCH_SYSCALL:
		take_syscall(merge, stream, item);
		stop_running(stream, branch->from + branch->size);
		break;
	case BRANCH_INTERRUPT:
		stop_running(stream, branch->from);
		break;
	case BRANCH_DISABLE:
		stop_running(stream, 0);
		break;
	case BRANCH_GAP: {
		const struct time_slice *slice = slice_at(stream, stream->slice);
		item->type = TIMELINE_GAP;
		item->gap = describe_gap(merge, branch,
					 merge->setup->is_timed
						 ? process_space_at(slice->process, item->time)
						 : process_space(slice->process));
		stop_running(stream, 0);
		break;
	}
	default:
		break;
	}
	stream->next++;
}

/* Takes at least one branch, and those after it that are earlier than `limit`. */
static void take_branches(struct merge *merge, struct trace_stream *stream, uint64_t limit,
			  uint64_t ceiling, struct timeline_item *item)
{
	uint64_t floor = merge->now;
	struct branch *branch = stream->next;
	do {
		if (G_UNLIKELY(branch->time < floor || branch->time > ceiling))
			branch->time = MAX(floor, MIN(branch->time, ceiling));
		branch++;
	} while (branch < stream->end && branch->kind <= BRANCH_JUMP && branch->time < limit);

	item->type = TIMELINE_BRANCHES;
	item->branches = stream->next;
	item->count = (size_t)(branch - stream->next);
	merge->now = branch[-1].time;
	stream->next = branch;
}

static bool is_interrupted_at_target(const struct trace_stream *stream, const struct branch *branch)
{
	return branch + 1 < stream->end && branch->kind <= BRANCH_JUMP &&
	       branch[1].kind == BRANCH_INTERRUPT && branch[1].from == branch->to;
}

/* Such a branch has only just run. With that time, no other thread parts it from its values. */
static void time_interrupted_branches(const struct trace_stream *stream)
{
	for (struct branch *branch = stream->next; branch != stream->end; branch++)
		if (is_interrupted_at_target(stream, branch))
			branch->time = branch[1].time;
}

/* False if the step yields no item. Nothing taken is given a time after `ceiling`. */
static bool step_stream(struct merge *merge, struct trace_stream *stream, uint64_t limit,
			uint64_t ceiling, struct timeline_item *item)
{
	if (stream->next == stream->end) {
		if (stream->hole)
			return merge_step_hole(merge, stream, item);
		struct decoded_segment *segment = trace_streams_take(merge->traces, stream->index);
		stream->later = stream->next_tick = stream->next = segment->batch.branches;
		stream->end = stream->next ? stream->next + segment->batch.count : NULL;
		stream->hole = segment->hole;
		if (merge->setup->has_values)
			time_interrupted_branches(stream);
		uint64_t time;
		stream->has_sequel = !stream->hole &&
				     trace_streams_next_time(merge->traces, stream->index, &time);
		return false;
	}
	if (merge_pause_end(merge, stream))
		return merge_step_hole(merge, stream, item);
	if (stream->is_unplaced)
		return merge_step_unplaced(merge, stream, item);
	bool is_starting = stream->next->kind == BRANCH_ENABLE || !is_running(stream);
	if (is_starting && !start_running(merge, stream))
		return false;
	if (is_starting && stream->thread && merge_has_foreign_code(merge, stream)) {
		stream->gap_time = stream->next->time;
		stop_running(stream, 0);
		*item = lose_thread(merge, stream, stream->thread, GAP_UNPLACED);
		skip_stretch(stream);
		return true;
	}
	/* Lost records are a gap of their own. */
	if (!stream->thread) {
		skip_stretch(stream);
		merge->has_skipped_trace |= slice_at(stream, stream->slice)->tid != 0;
		return false;
	}

	merge->now = MAX(merge->now, MIN(stream->time, ceiling));
	if (G_UNLIKELY(merge_ran_on_in_pause(stream))) {
		*item = gap_item(merge, stream, stream->thread, GAP_SNAPSHOT);
		return true;
	}
	*item = (struct timeline_item){ .thread = stream->thread,
					.cpu = stream->source->cpu,
					.time = merge->now };
	if (stream->next->kind <= BRANCH_JUMP)
		take_branches(merge, stream, limit, ceiling, item);
	else
		take_boundary(merge, stream, item);
	item->may_precede_values =
		merge->setup->has_values && (stream->next[-1].kind == BRANCH_INTERRUPT ||
					     is_interrupted_at_target(stream, stream->next - 1));
	return true;
}

/* A thread cannot enter a syscall or exit while its trace still shows it running. */
static bool awaits_trace(const struct side_event *event)
{
	return event->type == SIDE_EXIT ||
	       (event->type == SIDE_SYSCALL && !event->syscall->is_claimed);
}

/* The stream that has to catch up before `event` may be yielded, or NULL. */
static struct trace_stream *lagging_stream(struct merge *merge, const struct side_event *event)
{
	if (!merge->stream_count || !awaits_trace(event))
		return NULL;
	if (merge->setup->is_timed) {
		const struct recorded_thread *thread = threads_find(merge->threads, event->tid);
		struct trace_stream *stream = thread ? thread->running_on : NULL;
		return stream && !stream->has_ended && stream->time <= event->time + MAX_SKEW
			       ? stream
			       : NULL;
	}
	for (size_t i = 0; i < merge->stream_count; i++) {
		struct trace_stream *stream = merge->streams[i];
		if (!stream->has_ended && slice_at(stream, 0)->tid == event->tid)
			return stream;
	}
	return NULL;
}

/* Lowers `limit` to the time of the stream that comes after the one returned. */
static struct trace_stream *earliest_stream(struct merge *merge, uint64_t *limit)
{
	size_t index = tournament_winner(merge->order);
	if (index == SIZE_MAX)
		return NULL;
	uint64_t second = tournament_second_time(merge->order);
	if (merge->setup->is_timed && second < *limit)
		*limit = second + 1;
	return merge->streams[index];
}

static inline bool step_sideband(struct merge *merge, const struct side_event *event,
				 struct timeline_item *item)
{
	if (merge->setup->is_timed || !merge->stream_count)
		merge->now = MAX(merge->now, event->time);
	merge->must_pop_sideband = true;
	return side_event_to_item(merge->threads, merge->sideband, event, merge->now, item);
}

bool merge_next(struct merge *merge, struct timeline_item *ret)
{
	if (merge->follow_up.thread) {
		*ret = merge->follow_up;
		merge->follow_up.thread = NULL;
		return true;
	}
	for (bool has_item = false; !has_item;) {
		if (merge->must_pop_sideband)
			sideband_pop(merge->sideband);
		merge->must_pop_sideband = false;

		const struct side_event *event = sideband_peek(merge->sideband);
		if (!merge->stream_count && !merge->setup->is_live && event) {
			has_item = step_sideband(merge, event, ret);
			continue;
		}
		bool is_timed = merge->setup->is_timed;
		uint64_t limit = event && is_timed ? event->time : UINT64_MAX;
		uint64_t ceiling = UINT64_MAX;
		struct trace_stream *stream = earliest_stream(merge, &limit);
		if (event && (!stream || !is_timed || event->time <= stream->time)) {
			stream = lagging_stream(merge, event);
			ceiling = is_timed ? event->time : 0;
		}
		if (stream && !stream->has_ended) {
			has_item = step_stream(merge, stream, limit, ceiling, ret);
			look_ahead(merge, stream);
		} else if (!stream && event && sideband_is_ready(merge->sideband)) {
			has_item = step_sideband(merge, event, ret);
		} else {
			return false;
		}
	}
	return true;
}
