#include "record/sink/sample_encoder.h"

#include "perfdata/sample_tail.h"
#include "record/sink/sample_events.h"

#include <string.h>

enum {
	/* For all of an EXTENSION_EVENT_FOUND but its addresses and its tail. */
	FOUND_FIXED_SIZE = 512,
	RAW_EXIT_SIZE = 28,
	RAW_ENTER_SIZE = 68,
	WORD = sizeof(uint64_t),
};

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
	if (size)
		memcpy(at, bytes, size);
	return at + size;
}

static uint8_t *put_word(uint8_t *at, uint64_t value)
{
	return put(at, &value, sizeof(value));
}

static uint8_t *put_halves(uint8_t *at, int32_t first, int32_t second)
{
	return put_word(at, (uint32_t)first | (uint64_t)(uint32_t)second << 32);
}

static size_t tail_size(const struct observation *observation)
{
	return sizeof(struct sample_tail) + observation->captures.size;
}

static uint8_t *put_tail(uint8_t *at, const struct capture_batch *captures, uint8_t flags)
{
	struct sample_tail tail = { SAMPLE_TAIL_MAGIC, flags, captures->count };
	if (!tail.flags && !tail.capture_count)
		return at;
	at = put(put(at, &tail, sizeof(tail)), captures->bytes, captures->size);
	while ((uintptr_t)at % WORD)
		*at++ = 0;
	return at;
}

/* How many of the path's addresses fit, with their count and context, in `room` bytes. */
static size_t fitting_addresses(const struct call_path *path, size_t room)
{
	size_t count = MIN(path->count, room / WORD - 2);
	return count && path->addresses[count - 1] == PERF_CONTEXT_USER ? count - 1 : count;
}

static uint8_t *put_raw(uint8_t *at, const struct observation *observation)
{
	bool is_exit = observation->is_exit;
	const struct syscall_call *call = &observation->call;
	uint32_t common[] = { is_exit ? RAW_EXIT_SIZE : RAW_ENTER_SIZE,
			      is_exit ? SAMPLE_EVENTS_EXIT_TYPE : SAMPLE_EVENTS_ENTER_TYPE,
			      (uint32_t)observation->tid };
	uint32_t padding = 0;
	at = put(at, common, sizeof(common));
	at = put_word(at, (uint64_t)call->nr);
	at = is_exit ? put_word(at, (uint64_t)call->result)
		     : put(at, call->args, sizeof(call->args));
	return put(at, &padding, sizeof(padding));
}

void sample_encode(const struct observation *observation, const struct call_path *path,
		   union sample_buffer *ret)
{
	const struct syscall_call *call = &observation->call;
	bool is_entry = !observation->is_exit;
	uint8_t flags = call->abi == SYSCALL_ABI_I386 ? SAMPLE_TAIL_I386 : 0;
	if (observation->began_earlier)
		flags |= SAMPLE_TAIL_BEGAN_EARLIER;
	if (observation->earlier_batches)
		flags |= SAMPLE_TAIL_FOLLOWS_BATCHES;
	uint8_t *at = ret->bytes + sizeof(ret->header);
	at = put_word(at, is_entry ? SAMPLE_EVENTS_ENTER_ID : SAMPLE_EVENTS_EXIT_ID);
	if (is_entry)
		at = put_word(at, path->count ? path->addresses[0] : 0);
	at = put_halves(at, observation->pid, observation->tid);
	at = put_word(at, observation->time);
	at = put_halves(at, observation->cpu, 0);
	if (is_entry) {
		size_t room = sizeof(*ret) - (size_t)(at - ret->bytes) - sizeof(uint32_t) -
			      RAW_ENTER_SIZE - tail_size(observation);
		size_t count = fitting_addresses(path, room);
		at = put_word(at, count + 1);
		at = put_word(at, PERF_CONTEXT_USER);
		at = put(at, path->addresses, count * WORD);
		if (count < path->count || !path->is_complete)
			flags |= SAMPLE_TAIL_STACK_CUT;
	}
	at = put_tail(put_raw(at, observation), &observation->captures, flags);
	ret->header = (struct perf_event_header){ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
						  (uint16_t)(at - ret->bytes) };
}

size_t sample_encode_found(const struct observation *observation, enum extension_found_state state,
			   const struct call_path *path, union sample_buffer *ret)
{
	const struct syscall_call *call = &observation->call;
	/* An event is ordered by its time only if it fits in one record. */
	size_t count =
		fitting_addresses(path, sizeof(*ret) - FOUND_FIXED_SIZE - tail_size(observation));
	bool is_cut = count < path->count || !path->is_complete;
	const struct extension_event event = {
		observation->time,
		observation->pid,
		observation->tid,
		observation->cpu,
		.code = (call->abi == SYSCALL_ABI_I386 ? SAMPLE_TAIL_I386 : 0) |
			(is_cut ? SAMPLE_TAIL_STACK_CUT : 0),
		.value = count,
		.detail = state,
	};
	uint8_t *at = put(put(ret->bytes, &event, sizeof(event)), path->addresses, count * WORD);
	if (call->has_args) {
		at = put(put_word(at, (uint64_t)call->nr), call->args, sizeof(call->args));
		at = put_tail(at, &observation->captures, 0);
	}
	return (size_t)(at - ret->bytes);
}

size_t sample_encode_captures(const struct observation *observation, union sample_buffer *ret)
{
	const struct extension_event event = { observation->time, observation->pid,
					       observation->tid, observation->cpu,
					       .value = observation->earlier_batches };
	uint8_t *at = put_tail(put(ret->bytes, &event, sizeof(event)), &observation->captures, 0);
	return (size_t)(at - ret->bytes);
}
