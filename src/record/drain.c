#include "record/drain.h"

#include "perfdata/writer_records.h"

#include <poll.h>
#include <x86intrin.h>

/*
 * A full AUX ring disables its event a little after it reports so, and sometimes without a
 * report. So any sign of life is answered with an enable in that pass and the next.
 */
enum { REARM_PASSES = 2 };

struct ring_state {
	struct intake *intake;
	/* Of the newest record. */
	uint64_t time;
	uint64_t announced_lost;
	/* How far AUX records account for the trace. */
	uint64_t announced_trace;
	unsigned rearm_passes;
};

struct drain {
	struct event_set *set;
	struct intake *intake;
	struct ring_state *rings;
	/* One for each slot, negative once its tasks have gone; then the caller's. */
	struct pollfd *watched;
	unsigned live_slots;
	bool stopped;
};

struct drain *drain_create(struct event_set *set, struct intake *intake)
{
	const struct target *target = set->target;
	struct drain *drain = g_new(struct drain, 1);
	*drain = (struct drain){
		.set = set,
		.intake = intake,
		.rings = g_new0(struct ring_state, target->ring_count),
		.watched = g_new(struct pollfd, target->slot_count + 1),
		.live_slots = target->slot_count,
	};
	for (unsigned i = 0; i < target->ring_count; i++)
		drain->rings[i].intake = intake;
	for (unsigned i = 0; i < target->slot_count; i++)
		drain->watched[i] = (struct pollfd){ event_set_owner(set)->fds[i], POLLIN, 0 };
	return drain;
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	g_free(drain->rings);
	g_free(drain->watched);
	g_free(drain);
}

bool drain_wait(struct drain *drain, int other_fd, int timeout_ms)
{
	unsigned count = drain->set->target->slot_count;
	drain->watched[count] = (struct pollfd){ other_fd, POLLIN, 0 };
	if (poll(drain->watched, count + 1, timeout_ms) <= 0)
		return drain->live_slots > 0;
	for (unsigned i = 0; i < count; i++) {
		if (drain->watched[i].revents & (POLLHUP | POLLERR | POLLNVAL)) {
			drain->watched[i].fd = -1;
			drain->live_slots--;
		}
	}
	return drain->live_slots > 0;
}

static uint64_t time_of(const struct perf_event_header *record)
{
	/* A sample begins with its id, address, task and time. */
	if (record->type == PERF_RECORD_SAMPLE)
		return ((const uint64_t *)(record + 1))[3];
	const struct perfdata_writer_trailer *end =
		(const void *)((const uint8_t *)record + record->size);
	return end[-1].time;
}

static void take_record(const struct perf_event_header *record, void *context)
{
	struct ring_state *state = context;
	if (record->size >= sizeof(*record) + sizeof(struct perfdata_writer_trailer))
		state->time = time_of(record);
	const uint64_t *words = (const uint64_t *)(record + 1);
	if (record->type == PERF_RECORD_LOST) { /* id, count */
		state->announced_lost += words[1];
	} else if (record->type == PERF_RECORD_AUX) { /* offset, size, flags */
		state->announced_trace = words[0] + words[1];
		state->rearm_passes = REARM_PASSES;
	}
	intake_add_record(state->intake, record);
}

/* For a record that the kernel could not write. */
static struct perfdata_writer_trailer trailer_for(const struct drain *drain, unsigned ring)
{
	return (struct perfdata_writer_trailer){
		.pid = UINT32_MAX,
		.tid = UINT32_MAX,
		.time = drain->rings[ring].time,
		.cpu = (uint32_t)drain->set->target->slots[ring].cpu,
		.id = event_set_owner(drain->set)->ids[ring],
	};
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
	if (!data_ring_drain(&ring->data, take_record, state))
		return false;
	if (state->announced_trace >= head)
		return true;
	struct {
		struct perf_event_header header;
		uint64_t offset, size, flags;
		struct perfdata_writer_trailer trailer;
	} record = {
		.header = { .type = PERF_RECORD_AUX, .size = sizeof(record) },
		.offset = state->announced_trace,
		.size = head - state->announced_trace,
		.flags = PERF_AUX_FLAG_TRUNCATED,
		.trailer = trailer_for(drain, index),
	};
	take_record(&record.header, state);
	return true;
}

static void rearm(const struct drain *drain, unsigned ring)
{
	const struct target *target = drain->set->target;
	for (unsigned i = 0; i < target->slot_count; i++) {
		if (target->slots[i].ring == ring)
			event_enable(event_set_owner(drain->set), i);
	}
}

static bool drain_aux(struct drain *drain, unsigned index)
{
	struct aux_ring *ring = &drain->set->rings[index].aux;
	struct ring_state *state = &drain->rings[index];
	struct aux_span span;
	if (!aux_ring_peek(ring, &span) || !mark_unannounced_truncation(drain, index, &span))
		return false;
	if (span.size) {
		const struct target_slot *slot = &drain->set->target->slots[index];
		struct perfdata_auxtrace chunk = {
			.offset = span.offset,
			.reference = __rdtsc(),
			.index = index,
			.tid = (uint32_t)slot->pid,
			.cpu = (uint32_t)slot->cpu,
		};
		intake_add_trace(drain->intake, chunk, span.pieces);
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
	for (unsigned i = 0; i < drain->set->target->ring_count; i++) {
		if (data_ring_drain(&drain->set->rings[i].data, take_record, &drain->rings[i]) &&
		    (!drain->set->sizes.aux || drain_aux(drain, i)))
			continue;
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_FAILED,
			    "the kernel's ring for CPU %d is corrupt",
			    drain->set->target->slots[i].cpu);
		return false;
	}
	return true;
}

/* The kernel announces a loss with the next record that fits, and there may never be one. */
static void mark_final_loss(struct drain *drain, unsigned ring)
{
	const struct ring_state *state = &drain->rings[ring];
	uint64_t lost = event_set_lost(drain->set, ring);
	if (lost <= state->announced_lost)
		return;
	struct perfdata_writer_trailer trailer = trailer_for(drain, ring);
	intake_add_lost(drain->intake, lost - state->announced_lost, &trailer);
}

bool drain_finish(struct drain *drain, GError **error)
{
	drain->stopped = true;
	event_set_disable(drain->set);
	if (!drain_pass(drain, error))
		return false;
	for (unsigned i = 0; i < drain->set->target->ring_count; i++)
		mark_final_loss(drain, i);
	return true;
}
