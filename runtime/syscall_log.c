#include "runtime/syscall_log.h"

#include "runtime/descriptor_links.h"
#include "runtime/program_memory.h"
#include "runtime/ring.h"
#include "runtime/system.h"

/* Returns the size of the record's payload. */
static size_t take_captures(struct runtime_thread *thread)
{
	const struct syscall_call *call = &thread->call;
	struct captures *captures = &thread->captures;
	const struct capture_source source = {
		.read = program_memory_read,
		.read_link = setup()->descriptor_detail ? descriptor_link_read : NULL,
		.context = thread,
		.string_limit = setup()->string_limit,
	};
	captures->count = 0;
	if ((uint64_t)call->nr < SYSCALL_NR_LIMIT)
		captures_take(captures, call, &setup()->plans[call->abi][call->nr], &source);
	size_t size = sizeof(struct ring_syscall);
	for (size_t i = 0; i < captures->count; i++)
		size += sizeof(struct ring_capture) + captures->items[i].size;
	return size;
}

static struct ring_record *build_record(struct runtime_thread *thread, enum ring_record_type type,
					size_t size)
{
	const struct syscall_call *call = &thread->call;
	const struct captures *captures = &thread->captures;
	struct ring_record *record = ring_reserve(thread, type, size);
	struct ring_syscall *payload = (void *)(record + 1);
	for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++)
		((volatile uint64_t *)payload->args)[i] = call->args[i];
	payload->result = call->result;
	payload->nr = (int32_t)call->nr;
	payload->abi = (uint16_t)call->abi;
	payload->capture_count = (uint16_t)captures->count;
	uint8_t *at = (uint8_t *)(payload + 1);
	for (size_t i = 0; i < captures->count; i++) {
		const struct syscall_capture *capture = &captures->items[i];
		const struct ring_capture header = { capture->size, capture->argument,
						     capture->flags };
		__builtin_memcpy(at, &header, sizeof(header));
		memcpy(at + sizeof(header), capture->bytes, capture->size);
		at += sizeof(header) + capture->size;
	}
	return record;
}

void syscall_log_entry(struct runtime_thread *thread)
{
	size_t size = take_captures(thread);
	if (thread->staged_size)
		ring_flush(thread, RING_UNTIMED);
	struct ring_record *record = build_record(thread, RING_SYSCALL_ENTRY, size);
	record->pc = thread->next_pc;
	thread->entry_position = thread->head;
	ring_commit(thread, record, read_tsc());
}

void syscall_log_exit(struct runtime_thread *thread, bool has_effects)
{
	/* A wait for room comes after the exit, so it is the next record's overhead. */
	uint64_t tsc = read_tsc();
	struct ring_record *record = build_record(thread, RING_SYSCALL_EXIT, take_captures(thread));
	uint64_t overhead = thread->overhead;
	thread->overhead = 0;
	record->flags = (uint16_t)(ring_sync_if_due(thread) | (has_effects ? RING_HAS_EFFECTS : 0));
	ring_commit(thread, record, tsc);
	thread->overhead = overhead;
	if (has_effects)
		ring_request(thread, REQUEST_READ);
}
