#include "runtime/ring.h"

#include "runtime/system.h"

#include <linux/futex.h>

enum {
	/* The tracer is woken whenever this much more is in the ring. */
	WAKEUP_BYTES = RING_SIZE / 2,
	PSB_PERIOD = 4 * STAGED_LIMIT,
	/* About what the tracer adds to the trace for a record. */
	PACKETS_PER_RECORD = 8,
};

bool tracer_is_gone(void)
{
	return LOAD(setup()->control->tracer) & FUTEX_OWNER_DIED;
}

static void wake_tracer(void)
{
	if (!EXCHANGE(setup()->control->wakeup, 1))
		futex_wake(&setup()->control->wakeup);
}

void ring_request(struct runtime_thread *thread, enum request request)
{
	uint64_t start = read_tsc();
	STORE(thread->request, request);
	wake_tracer();
	while (LOAD(thread->request) && !tracer_is_gone())
		futex_wait(&thread->request, request);
	thread->overhead += read_tsc() - start;
}

static uint32_t record_size(size_t payload)
{
	return (uint32_t)(sizeof(struct ring_record) + payload + 7) & ~7U;
}

struct ring_record *ring_reserve(struct runtime_thread *thread, enum ring_record_type type,
				 size_t size)
{
	uint32_t to_end = RING_SIZE - thread->head % RING_SIZE;
	uint32_t padding = to_end < record_size(size) ? to_end : 0;
	if (thread->head + padding + record_size(size) - LOAD(thread->tail) > RING_SIZE)
		ring_request(thread, REQUEST_READ);
	if (padding) {
		((struct ring_record *)(thread->ring + thread->head % RING_SIZE))->type =
			RING_PADDING;
		STORE(thread->head, thread->head + padding);
		wake_tracer();
	}
	struct ring_record *record = (void *)(thread->ring + thread->head % RING_SIZE);
	*record = (struct ring_record){ (uint16_t)type, 0, (uint32_t)size, .pc = thread->pc };
	return record;
}

void ring_commit(struct runtime_thread *thread, struct ring_record *record, uint64_t tsc)
{
	uint32_t before = thread->head;
	record->tsc = tsc;
	record->overhead = tsc ? thread->overhead : 0;
	thread->overhead -= record->overhead;
	thread->sites.past_overhead += record->overhead;
	thread->bytes_since_sync += PACKETS_PER_RECORD;
	STORE(thread->head, before + record_size(record->size));
	if (before / WAKEUP_BYTES != thread->head / WAKEUP_BYTES)
		wake_tracer();
}

void ring_stage(struct runtime_thread *thread, struct packets packets)
{
	__builtin_memcpy(thread->staged + thread->staged_size, &packets.bytes,
			 sizeof(packets.bytes));
	STORE(thread->staged_size, thread->staged_size + packets.size);
}

void ring_flush(struct runtime_thread *thread, unsigned flags)
{
	if (thread->window.is_muted) {
		STORE(thread->staged_size, 0);
		return;
	}
	uint32_t size = thread->staged_size;
	struct ring_record *record = ring_reserve(thread, RING_TRACE, size);
	record->flags = (uint16_t)flags;
	memcpy(record + 1, thread->staged, size);
	STORE(thread->flushed_head, thread->head + record_size(size));
	ring_commit(thread, record, flags & RING_UNTIMED ? 0 : read_tsc());
	STORE(thread->staged_size, 0);
	STORE(thread->flushed_head, NO_RING_POSITION);
	thread->bytes_since_sync += flags & RING_SYNC ? 0 : size;
}

static void empty_return_stack(struct runtime_thread *thread)
{
	thread->bytes_since_sync = 0;
	thread->return_top = 0;
}

unsigned ring_sync_if_due(struct runtime_thread *thread)
{
	if (thread->bytes_since_sync + thread->staged_size < PSB_PERIOD)
		return 0;
	empty_return_stack(thread);
	return RING_SYNC;
}

void ring_start(struct runtime_thread *thread)
{
	struct ring_record *record = ring_reserve(thread, RING_START, 0);
	record->flags = RING_SYNC;
	empty_return_stack(thread);
	ring_commit(thread, record, read_tsc());
}

void ring_checkpoint_if_due(struct runtime_thread *thread)
{
	uint32_t period = setup()->checkpoint_period;
	if (!period || thread->window.is_muted ||
	    (thread->head - thread->checkpoint_position < period &&
	     !LOAD(thread->wants_checkpoint)))
		return;
	ring_flush(thread, RING_STOP);
	ring_request(thread, REQUEST_CHECKPOINT);
	thread->checkpoint_position = thread->head;
	ring_start(thread);
}
