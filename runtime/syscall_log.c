#include "runtime/syscall_log.h"

#include "runtime/descriptor_links.h"
#include "runtime/program_memory.h"
#include "runtime/ring.h"
#include "runtime/system.h"

struct last_batch {
	struct capture_batch captures;
	uint16_t earlier_batches;
};

static struct ring_record *build_record(struct runtime_thread *thread, enum ring_record_type type,
					const struct last_batch *batch)
{
	const struct syscall_call *call = &thread->call;
	struct ring_record *record =
		ring_reserve(thread, type, sizeof(struct ring_syscall) + batch->captures.size);
	struct ring_syscall *payload = (void *)(record + 1);
	for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++)
		((volatile uint64_t *)payload->args)[i] = call->args[i];
	payload->result = call->result;
	payload->nr = (int32_t)call->nr;
	payload->abi = (uint8_t)call->abi;
	payload->capture_count = batch->captures.count;
	payload->earlier_batches = batch->earlier_batches;
	if (batch->captures.size)
		memcpy(payload + 1, batch->captures.bytes, batch->captures.size);
	return record;
}

/* Sends all batches but the last. */
static struct last_batch take_captures(struct runtime_thread *thread)
{
	const struct syscall_call *call = &thread->call;
	const struct capture_source source = {
		.read = program_memory_read,
		.read_link = setup()->descriptor_detail ? descriptor_link_read : NULL,
		.context = thread,
		.string_limit = setup()->string_limit,
	};
	struct last_batch batch = { 0 };
	if ((uint64_t)call->nr >= SYSCALL_NR_LIMIT || !setup()->is_selected[call->abi][call->nr] ||
	    thread->window.is_muted)
		return batch;
	captures_begin(&thread->captures, call, &source);
	for (; captures_take(&thread->captures, &source, &batch.captures); batch.earlier_batches++)
		ring_commit(thread, build_record(thread, RING_CAPTURES, &batch), 0);
	return batch;
}

void syscall_log_entry(struct runtime_thread *thread)
{
	struct last_batch batch = take_captures(thread);
	if (thread->staged_size)
		ring_flush(thread, RING_UNTIMED);
	struct ring_record *record = build_record(thread, RING_SYSCALL_ENTRY, &batch);
	record->pc = thread->next_pc;
	thread->entry_position = thread->head;
	ring_commit(thread, record, read_tsc());
}

void syscall_log_exit(struct runtime_thread *thread, bool has_effects)
{
	/* A wait for room comes after the exit, so it is the next record's overhead. */
	uint64_t tsc = read_tsc();
	struct last_batch batch = take_captures(thread);
	struct ring_record *record = build_record(thread, RING_SYSCALL_EXIT, &batch);
	uint64_t overhead = thread->overhead;
	thread->overhead = 0;
	record->flags = (uint16_t)(ring_sync_if_due(thread) | (has_effects ? RING_HAS_EFFECTS : 0));
	ring_commit(thread, record, tsc);
	thread->overhead = overhead;
	if (has_effects)
		ring_request(thread, REQUEST_READ);
}
