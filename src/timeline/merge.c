#include "timeline/merge.h"

#include "timeline/placement.h"
#include "timeline/side_items.h"
#include "timeline/tournament.h"

#include <asm/unistd_64.h>

/* Interpolated trace times may run ahead of the sideband's by up to this many nanoseconds. */
enum { MAX_SKEW = 5000 };
/* A thread that leaves its processor this soon after its trace stops has not run in between. */
enum { MAX_SWITCH_DELAY = 20000 };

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

/* If tracing was off for a snapshot just before the next branch: until when. Otherwise 0. */
static uint64_t pause_end(const struct merge *merge, const struct trace_stream *stream)
{
	const GArray *restarts = stream->source->restarts;
	if (!restarts || stream->restart == restarts->len || stream->next == stream->end)
		return 0;
	uint64_t time = trace_clock_to_ns(&merge->setup->config.clock,
					  g_array_index(restarts, uint64_t, stream->restart));
	return stream->next->time >= time ? time : 0;
}

/* Brings `time` up to date after events were taken. */
static void look_ahead(const struct merge *merge, struct trace_stream *stream)
{
	uint64_t time = 0;
	if (stream->next < stream->end)
		time = pause_end(merge, stream) ? 0 : stream->next->time;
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

static const struct time_slice *slice_at(const struct trace_stream *stream, guint index)
{
	return &g_array_index(stream->source->slices, struct time_slice, index);
}

static bool is_running(const struct trace_stream *stream)
{
	return stream->thread && stream->thread->running_on == stream;
}

static void stop_running(struct trace_stream *stream, uint64_t resume_address)
{
	if (!is_running(stream))
		return;
	stream->thread->running_on = NULL;
	stream->thread->resume_address = resume_address;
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

static enum placement place(const struct merge *merge, struct trace_stream *stream)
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

/* The decoder had to choose a process before the thread was known. */
static bool has_foreign_code(const struct merge *merge, const struct trace_stream *stream)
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

/* NULL where records were lost, and for tid 0: the idle task, or one that is no target. */
static struct recorded_thread *thread_of(struct merge *merge, const struct time_slice *slice)
{
	return slice->process && slice->tid
		       ? threads_get(merge->threads, slice->process->pid, slice->tid)
		       : NULL;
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
	enum placement placement = place(merge, stream);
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

/* Yields a gap for the thread that ran when a hole began, then for each that ran inside it. */
static bool step_hole(struct merge *merge, struct trace_stream *stream, struct timeline_item *item)
{
	uint64_t hole_end = pause_end(merge, stream);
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
	thread->has_trace = true;
	thread->resume_address = 0;
	merge->now = MAX(merge->now, stream->time);
	*item = (struct timeline_item){
		.type = TIMELINE_GAP,
		.thread = thread,
		.cpu = stream->source->cpu,
		.time = merge->now,
		.gap = { .reason = reason, .extent = GAP_IN_TRACE },
	};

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

/* For a thread whose trace starts with the stream's next branch. */
static bool ran_on_in_pause(const struct trace_stream *stream)
{
	uint64_t address = stream->thread->paused_at;
	stream->thread->paused_at = 0;
	return address && address != stream->next->to;
}

/* Up to where the decoder next chose its code. */
static void skip_stretch(struct trace_stream *stream)
{
	do
		stream->next++;
	while (stream->next < stream->end && stream->next->kind != BRANCH_ENABLE &&
	       stream->next->kind != BRANCH_SYNC);
}

static void yield_unplaced(struct merge *merge, const struct trace_stream *stream,
			   struct recorded_thread *thread, struct timeline_item *item)
{
	thread->resume_address = 0;
	thread->has_trace = true;
	merge->now = MAX(merge->now, stream->time);
	*item = (struct timeline_item){
		.type = TIMELINE_GAP,
		.thread = thread,
		.cpu = stream->source->cpu,
		.time = merge->now,
		.gap = { .reason = GAP_UNPLACED, .extent = GAP_IN_TRACE },
	};
}

/* Yields a gap for each thread that ran before the next timing packet, and drops their trace. */
static bool step_unplaced(struct merge *merge, struct trace_stream *stream,
			  struct timeline_item *item)
{
	const struct time_slice *slice = slice_at(stream, stream->slice);
	struct recorded_thread *thread = thread_of(merge, slice);
	if (thread)
		yield_unplaced(merge, stream, thread, item);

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
	while (stream->next < stream->end && stream->next->kind != BRANCH_ENABLE &&
	       stream->next->kind != BRANCH_SYNC)
		stream->next++;
	/* The syscalls of what was dropped must pass first, or later instructions claim them. */
	if (latest != UINT64_MAX)
		stream->time = MAX(stream->time, latest);
	return thread;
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
			return step_hole(merge, stream, item);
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
	if (pause_end(merge, stream))
		return step_hole(merge, stream, item);
	if (stream->is_unplaced)
		return step_unplaced(merge, stream, item);
	bool is_starting = stream->next->kind == BRANCH_ENABLE || !is_running(stream);
	if (is_starting && !start_running(merge, stream))
		return false;
	if (is_starting && stream->thread && has_foreign_code(merge, stream)) {
		stream->gap_time = stream->next->time;
		stop_running(stream, 0);
		yield_unplaced(merge, stream, stream->thread, item);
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
	*item = (struct timeline_item){ .thread = stream->thread,
					.cpu = stream->source->cpu,
					.time = merge->now };
	if (G_UNLIKELY(ran_on_in_pause(stream))) {
		item->type = TIMELINE_GAP;
		item->gap = (struct gap){ .reason = GAP_SNAPSHOT, .extent = GAP_IN_TRACE };
		return true;
	}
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

static bool step_sideband(struct merge *merge, const struct side_event *event,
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

		bool is_timed = merge->setup->is_timed;
		const struct side_event *event = sideband_peek(merge->sideband);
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
