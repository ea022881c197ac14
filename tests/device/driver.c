#include "driver.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

/* How far the processor gets past a watermark before the interrupt is taken. */
enum { INTERRUPT_SKID = 11 };

static const uint8_t psb[] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
			       2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };

/* The low bits of the packets that carry an address. */
enum { IP_OPCODE = 0x1f, TIP = 0x0d, TIP_PGE = 0x11, TIP_PGD = 0x01, FUP = 0x1d };

static bool is_psb(const uint8_t *packet, size_t size)
{
	return size == sizeof(psb) && memcmp(packet, psb, size) == 0;
}

static bool is_psb_end(const uint8_t *packet, size_t size)
{
	return size == 2 && packet[0] == 2 && packet[1] == 0x23;
}

static bool tells_of_code(const uint8_t *packet, size_t size)
{
	int opcode = packet[0] & IP_OPCODE;
	bool is_tnt = packet[0] == 2 ? size > 1 && packet[1] == 0xa3 : packet[0] && !(opcode & 1);
	return is_tnt || opcode == TIP || opcode == TIP_PGE || opcode == TIP_PGD || opcode == FUP;
}

static void follow_processor(struct event *event, const uint8_t *packet, size_t size)
{
	int opcode = packet[0] & IP_OPCODE;
	if (opcode == TIP_PGE || opcode == TIP_PGD || opcode == FUP)
		event->in_user = opcode != TIP_PGD;
	if (is_psb(packet, size) || is_psb_end(packet, size))
		event->in_psb = is_psb(packet, size);
}

bool driver_can_be_interrupted(const struct event *event)
{
	return !event->in_user && !event->in_psb;
}

static bool has_aux(const struct event *event)
{
	return event->ring && event->ring->aux.size;
}

void driver_stop(struct event *event)
{
	if (!event->running || !has_aux(event))
		return;
	struct ring *ring = event->ring;
	uint64_t body[] = { ring->aux_head, ring->aux_written - ring->aux_head, event->aux_flags };
	if (ring->aux_overwrites) {
		body[0] = ring->aux_written % ring->aux.size;
		body[1] = ring->aux.size;
		body[2] |= PERF_AUX_FLAG_OVERWRITE;
	}
	if (body[1] || body[2])
		event_write(event, PERF_RECORD_AUX, 0, body, sizeof(body), &event->origin);
	ring_aux_publish(ring);
	event->running = false;
	event->aux_flags = 0;
}

void driver_enable(struct event *event)
{
	event->enabled = true;
	/* Without room it goes off again at once, and no record says so. */
	if (has_aux(event) && !event->running && !ring_aux_room(event->ring)) {
		event->enabled = false;
		event->ring->readable = true;
	}
}

static void write_packet(const struct scenario *scenario, struct event *event,
			 const uint8_t *packet, size_t size)
{
	struct ring *ring = event->ring;
	uint64_t room = ring_aux_room(ring);
	if (ring_aux_write(ring, packet, size < room ? size : room))
		scenario_log(scenario, "split cpu=%d", event->cpu);
	if (size > room) {
		scenario_log(scenario, "truncated cpu=%d", event->cpu);
		event->aux_flags |= PERF_AUX_FLAG_TRUNCATED;
		driver_stop(event);
		event->enabled = false;
		event->needs_psb = true;
		ring->readable = true;
	} else if (!ring->aux_overwrites && ring->aux_written - ring->aux_last_wakeup >=
						    ring->aux_watermark + INTERRUPT_SKID) {
		driver_stop(event);
	}
}

/* Of a PSB+ this leaves the time, the mode, and a TIP.PGE in place of the FUP. */
static void write_restart(const struct scenario *scenario, struct event *event,
			  const uint8_t *packet, size_t size)
{
	uint8_t copy[sizeof(psb)];
	event->is_restarting = !is_psb_end(packet, size);
	if (!event->is_restarting || size >= sizeof(copy))
		return;
	memcpy(copy, packet, size);
	if ((copy[0] & IP_OPCODE) == FUP)
		copy[0] ^= FUP ^ TIP_PGE;
	write_packet(scenario, event, copy, size);
}

void driver_emit(const struct scenario *scenario, struct event *event, const uint8_t *packet,
		 size_t size, bool vmx_on)
{
	follow_processor(event, packet, size);
	if (!event->enabled || !has_aux(event)) {
		event->needs_psb = true;
		return;
	}
	event->running = true;
	if (vmx_on) {
		event->aux_flags |= PERF_AUX_FLAG_PARTIAL;
		event->needs_psb = true;
		return;
	}
	if (event->needs_psb) {
		if (!is_psb(packet, size))
			return;
		event->needs_psb = false;
		event->is_restarting = event->has_started;
		scenario_log(scenario, "resumed cpu=%d", event->cpu);
	}
	event->has_started = true;
	if (filters_hide_everything(&event->filters) && tells_of_code(packet, size))
		return;
	if (event->is_restarting)
		write_restart(scenario, event, packet, size);
	else
		write_packet(scenario, event, packet, size);
}

void driver_trace_probe(const struct scenario *scenario, struct event *event)
{
	/* MODE.Exec for 64 bits, PSBEND, TIP.PGE to 0x401000, and TIP.PGD to nowhere. */
	static const uint8_t rest[] = { 0x99, 1, 2, 0x23, 0x71, 0, 0x10, 0x40, 0, 0, 0, 1 };
	event->origin = (struct origin){
		.pid = getpid(),
		.tid = gettid(),
		.cpu = event->cpu < 0 ? sched_getcpu() : event->cpu,
	};
	uint32_t task[] = { event->origin.pid, event->origin.tid };
	event_write(event, PERF_RECORD_ITRACE_START, 0, task, sizeof(task), &event->origin);
	driver_emit(scenario, event, psb, sizeof(psb), scenario->vmx_always);
	driver_emit(scenario, event, rest, sizeof(rest), scenario->vmx_always);
	scenario_log(scenario, "probed");
}
