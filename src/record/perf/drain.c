#include "record/perf/drain.h"

#include "perfdata/record_layouts.h"
#include "record/perf/loss_watch.h"
#include "record/perf/ring_merge.h"
#include "record/sink/known_tasks.h"
#include "record/sink/sample_events.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <x86intrin.h>

/*
 * A full AUX ring disables its event a little after it reports so, and sometimes without a
 * report. So the event is enabled in each pass that finds trace or an AUX record, and in the next.
 */
enum { REARM_PASSES = 2 };
/* More busy tasks than this could keep us waiting for a processor until a ring is full. */
enum { CROWD_PER_CPU = 2 };

struct ring_state {
	struct drain *drain;
	/* Of the newest record. */
	uint64_t time;
	uint64_t announced_lost;
	struct loss_watch losses;
	/* How far AUX records account for the trace. */
	uint64_t announced_trace;
	unsigned rearm_passes;
};

struct drain {
	struct event_set *set;
	struct drain_feed feed;
	struct sink *sink;
	/* Those of the set, then as many for the feed. */
	struct ring_state *rings;
	struct ring_merge *merge;
	/* One for each slot, negative once its tasks have gone; the feed's slots; its alarm; the
	 * caller's. */
	struct pollfd *watched;
	unsigned watched_count, live_slots;
	unsigned newest_ring;
	pid_t own_pid;
	/* Those that have started since the beginning, less those that have ended. */
	int64_t new_tasks;
	bool was_woken, is_frozen, stopped;
	drain_trace_watcher *watcher;
	void *watcher_context;
};

struct drain *drain_create(struct event_set *set, struct drain_feed feed, struct sink *sink)
{
	const struct target *target = set->target;
	unsigned own = target->ring_count;
	unsigned total = feed.set || feed.rings ? 2 * own : own;
	unsigned fed = feed.set ? feed.set->target->slot_count : 0;
	struct drain *drain = g_new(struct drain, 1);
	*drain = (struct drain){
		.set = set,
		.feed = feed,
		.sink = sink,
		.rings = g_new0(struct ring_state, total),
		.watched = g_new(struct pollfd, target->slot_count + fed + 2),
		.own_pid = getpid(),
	};
	g_autofree struct data_ring **rings = g_new(struct data_ring *, total);
	for (unsigned i = 0; i < total; i++) {
		drain->rings[i].drain = drain;
		if (i < own)
			rings[i] = &set->rings[i].data;
		else
			rings[i] = feed.set ? &feed.set->rings[i - own].data : &feed.rings[i - own];
	}
	drain->merge = ring_merge_create(rings, total);
	for (unsigned i = 0; i < target->slot_count + fed; i++) {
		int fd = i < target->slot_count
				 ? event_set_owner(set)->fds[i]
				 : event_set_owner(feed.set)->fds[i - target->slot_count];
		drain->watched[drain->watched_count++] = (struct pollfd){ fd, POLLIN, 0 };
		drain->live_slots += i < target->slot_count && fd >= 0;
	}
	return drain;
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	ring_merge_destroy(drain->merge);
	g_free(drain->rings);
	g_free(drain->watched);
	g_free(drain);
}

void drain_watch_trace(struct drain *drain, drain_trace_watcher *watcher, void *context)
{
	drain->watcher = watcher;
	drain->watcher_context = context;
}

static void rearm(const struct drain *drain, unsigned ring)
{
	const struct target *target = drain->set->target;
	for (unsigned i = 0; i < target->slot_count; i++) {
		if (target->slots[i].ring == ring)
			ioctl(event_set_owner(drain->set)->fds[i], PERF_EVENT_IOC_ENABLE, 0);
	}
}

void drain_freeze(struct drain *drain)
{
	if (drain->set->sizes.overwrites && !drain->is_frozen)
		event_disable(event_set_owner(drain->set));
	drain->is_frozen = drain->set->sizes.overwrites;
}

static void thaw(struct drain *drain)
{
	if (drain->is_frozen && !drain->stopped)
		event_enable(event_set_owner(drain->set));
	drain->is_frozen = false;
}

bool drain_wait(struct drain *drain, int other_fd, int timeout_ms)
{
	const struct drain_feed *feed = &drain->feed;
	unsigned count = drain->watched_count;
	/* An alarm brings no snapshot if its record was lost. */
	thaw(drain);
	drain->watched[count] =
		(struct pollfd){ feed->clear_alarm ? feed->alarm_fd : -1, POLLIN, 0 };
	drain->watched[count + 1] = (struct pollfd){ other_fd, POLLIN, 0 };
	if (poll(drain->watched, count + 2, timeout_ms) <= 0)
		return drain->live_slots > 0;
	if (feed->clear_alarm && drain->watched[count].revents) {
		drain->was_woken = true;
		drain_freeze(drain);
		feed->clear_alarm(feed->context);
	}
	for (unsigned i = 0; i < count; i++) {
		drain->was_woken |= drain->watched[i].revents == POLLIN;
		if (drain->watched[i].revents & (POLLHUP | POLLERR | POLLNVAL)) {
			drain->watched[i].fd = -1;
			drain->live_slots -= i < drain->set->target->slot_count;
		}
	}
	return drain->live_slots > 0;
}

bool drain_is_pressed(const struct drain *drain)
{
	const struct target *target = drain->set->target;
	int64_t tasks = target->slot_count / target->ring_count + drain->new_tasks;

	return drain->was_woken || drain->set->sizes.aux || target_is_cpu_wide(target) ||
	       tasks > (int64_t)CROWD_PER_CPU * target->ring_count;
}

static bool is_own_sample(const struct drain *drain, const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SAMPLE &&
	       ((const struct ring_sample *)record)->pid == drain->own_pid;
}

static void take_record(const struct perf_event_header *record, struct ring_state *state)
{
	struct drain *drain = state->drain;
	if (is_own_sample(drain, record) || event_set_is_duplicate(drain->set, record))
		return;
	if (record->type == PERF_RECORD_LOST) {
		state->announced_lost += ((const struct lost_record *)record)->count;
	} else if (record->type == PERF_RECORD_AUX) {
		const struct aux_record *aux = (const void *)record;
		/* The kernel writes one at each context switch; it marks no loss. */
		if (aux->flags == PERF_AUX_FLAG_OVERWRITE)
			return;
		state->announced_trace = aux->offset + aux->size;
		state->rearm_passes = REARM_PASSES;
	} else if (record->type == PERF_RECORD_FORK) {
		drain->new_tasks++;
	} else if (record->type == PERF_RECORD_EXIT) {
		drain->new_tasks--;
		if (drain->feed.end_thread)
			drain->feed.end_thread(drain->feed.context, record_trailer(record));
	}
	sink_add_record(drain->sink, record);
}

static void take_fed_record(const struct perf_event_header *record, struct ring_state *state)
{
	const struct drain *drain = state->drain;
	if (drain->feed.set && event_set_is_duplicate(drain->feed.set, record))
		return;
	if (record->type == PERF_RECORD_SAMPLE && !is_own_sample(drain, record)) {
		unsigned ring = (unsigned)(state - drain->rings) - drain->set->target->ring_count;
		drain->feed.take_sample(drain->feed.context, record, ring);
	} else if (record->type == PERF_RECORD_LOST && !drain->feed.counts_own_losses) {
		uint64_t count = ((const struct lost_record *)record)->count;
		struct perfdata_writer_trailer trailer = *record_trailer(record);
		trailer.id = SAMPLE_EVENTS_ENTER_ID;
		if (trailer.pid == (uint32_t)drain->own_pid)
			trailer.pid = trailer.tid = UINT32_MAX;
		state->announced_lost += count;
		sink_add_lost(drain->sink, count, &trailer);
	}
}

/* For a record that the kernel could not write. */
static struct perfdata_writer_trailer trailer_for(const struct drain *drain, unsigned ring)
{
	unsigned own = drain->set->target->ring_count;
	return (struct perfdata_writer_trailer){
		.pid = UINT32_MAX,
		.tid = UINT32_MAX,
		.time = drain->rings[ring].time,
		.cpu = (uint32_t)drain->set->target->slots[ring < own ? ring : ring - own].cpu,
		.id = ring < own ? event_set_owner(drain->set)->ids[ring] : SAMPLE_EVENTS_ENTER_ID,
	};
}

/*
 * With a trace, the kernel's LOST record stays where it is, since it ends the stretch in which
 * switches are unknown. And the decoder finds out by itself if code is not what ran.
 */
static void take_own_record(struct drain *drain, const struct perf_event_header *record,
			    unsigned ring)
{
	struct ring_state *state = &drain->rings[ring];
	bool has_trace = drain->set->sizes.aux;
	if (has_trace || record->type != PERF_RECORD_LOST)
		take_record(record, state);
	uint64_t count = loss_watch_take(&state->losses, drain->set, ring, record);
	if (!count)
		return;
	const struct {
		struct lost_record lost;
		struct perfdata_writer_trailer trailer;
	} made = { { { PERF_RECORD_LOST, 0, sizeof(made) }, trailer_for(drain, ring).id, count },
		   trailer_for(drain, ring) };
	if (!has_trace)
		take_record(&made.lost.header, state);
	known_tasks_doubt_code(drain->sink->known_tasks, made.trailer, has_trace);
}

static void take_merged(const struct perf_event_header *record, uint64_t time, unsigned ring,
			void *context)
{
	struct drain *drain = context;
	drain->rings[ring].time = time;
	drain->newest_ring = ring;
	if (ring < drain->set->target->ring_count)
		take_own_record(drain, record, ring);
	else
		take_fed_record(record, &drain->rings[ring]);
}

/*
 * When both rings fill, the record that says TRUNCATED is lost too, and the trace would seem to
 * go on unbroken from inside a packet. An AUX record precedes each move of the head, so one that
 * is not in the data ring by now will never come.
 */
static bool mark_unannounced_truncation(struct drain *drain, unsigned index,
					const struct aux_span *span)
{
	struct event_set_ring *ring = &drain->set->rings[index];
	struct ring_state *state = &drain->rings[index];
	uint64_t head = span->offset + span->size;
	if (span->size < ring->aux.size / 2 || state->announced_trace >= head)
		return true;
	if (!ring_merge_drain(drain->merge, take_merged, drain))
		return false;
	if (state->announced_trace >= head)
		return true;
	struct {
		struct aux_record aux;
		struct perfdata_writer_trailer trailer;
	} record = {
		.aux.header = { .type = PERF_RECORD_AUX, .size = sizeof(record) },
		.aux.offset = state->announced_trace,
		.aux.size = head - state->announced_trace,
		.aux.flags = PERF_AUX_FLAG_TRUNCATED,
		.trailer = trailer_for(drain, index),
	};
	take_record(&record.aux.header, state);
	return true;
}

static void save_trace(const struct drain *drain, unsigned index, const struct aux_span *span)
{
	const struct target_slot *slot = &drain->set->target->slots[index];
	struct perfdata_auxtrace chunk = {
		.offset = span->offset,
		.reference = __rdtsc(),
		.index = index,
		.tid = target_is_cpu_wide(drain->set->target) ? UINT32_MAX : (uint32_t)slot->pid,
		.cpu = (uint32_t)slot->cpu,
	};
	sink_add_trace(drain->sink, chunk, span->pieces);
	if (drain->watcher)
		drain->watcher(drain->watcher_context, index, span);
}

static bool drain_aux(struct drain *drain, unsigned index)
{
	struct aux_ring *ring = &drain->set->rings[index].aux;
	struct ring_state *state = &drain->rings[index];
	struct aux_span span;
	if (!aux_ring_peek(ring, &span) || !mark_unannounced_truncation(drain, index, &span))
		return false;
	if (span.size) {
		save_trace(drain, index, &span);
		aux_ring_release(ring, &span);
		state->rearm_passes = REARM_PASSES;
	}
	if (state->rearm_passes && !drain->stopped) {
		state->rearm_passes--;
		rearm(drain, index);
	}
	return true;
}

bool drain_pass(struct drain *drain, GError **error)
{
	bool ok = ring_merge_drain(drain->merge, take_merged, drain);
	bool streams = drain->set->sizes.aux && !drain->set->sizes.overwrites;
	for (unsigned i = 0; ok && streams && i < drain->set->target->ring_count; i++)
		ok = drain_aux(drain, i);
	struct perfdata_writer_trailer now = trailer_for(drain, drain->newest_ring);
	now.time++;
	known_tasks_settle_code(drain->sink->known_tasks, now);
	if (!ok)
		record_fail(error, "one of the kernel's rings is corrupt");
	return ok;
}

/* The records are read before the slow copy, so that they end about where the trace does. */
bool drain_snapshot(struct drain *drain, GError **error)
{
	const struct target *target = drain->set->target;
	drain_freeze(drain);
	if (drain->feed.clear_alarm)
		drain->feed.clear_alarm(drain->feed.context);
	if (!drain_pass(drain, error))
		return false;
	for (unsigned i = 0; i < target->ring_count; i++) {
		struct aux_span span = aux_ring_contents(&drain->set->rings[i].aux);
		if (span.size)
			save_trace(drain, i, &span);
	}
	thaw(drain);
	return true;
}

/* The kernel announces a loss with the next record that fits, and there may never be one. */
static void mark_final_losses(struct drain *drain, const struct event_set *set, unsigned first)
{
	for (unsigned i = 0; i < set->target->ring_count; i++) {
		uint64_t announced = drain->rings[first + i].announced_lost;
		uint64_t lost = event_set_lost(set, i);
		struct perfdata_writer_trailer trailer = trailer_for(drain, first + i);
		if (lost > announced)
			sink_add_lost(drain->sink, lost - announced, &trailer);
		drain->rings[first + i].announced_lost = MAX(lost, announced);
	}
}

bool drain_finish(struct drain *drain, GError **error)
{
	const struct drain_feed *feed = &drain->feed;
	drain->stopped = true;
	if (feed->stop)
		feed->stop(feed->context);
	else if (feed->set)
		event_set_disable(feed->set);
	event_set_disable(drain->set);
	if (!drain_pass(drain, error))
		return false;
	mark_final_losses(drain, drain->set, 0);
	if (feed->set && !feed->counts_own_losses)
		mark_final_losses(drain, feed->set, drain->set->target->ring_count);
	if (feed->finish)
		feed->finish(feed->context);
	return true;
}

uint64_t drain_own_losses(const struct drain *drain)
{
	uint64_t lost = 0;
	for (unsigned i = 0; i < drain->set->target->ring_count; i++)
		lost += drain->rings[i].announced_lost;
	return lost;
}
