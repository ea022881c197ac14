#include "runtime/threads.h"

#include "runtime/process.h"

#include <linux/mman.h>

/* With an old size of 0, mremap maps the same shared memory again, and needs no descriptor. */
static struct runtime_thread *map_slot(uint32_t slot)
{
	uint32_t known = slot;
	while (!process()->slots[known])
		known--;
	uint64_t skipped = slot_offset(slot) - slot_offset(known);
	int64_t start = SYSTEM_CALL(mremap, (uintptr_t)process()->slots[known], 0,
				    skipped + sizeof(struct runtime_thread), MREMAP_MAYMOVE);
	if (start < 0)
		return NULL;
	SYSTEM_CALL(munmap, (uint64_t)start, skipped);
	process()->slot_count = MAX(process()->slot_count, slot + 1);
	return process()->slots[slot] = (void *)((uint64_t)start + skipped);
}

bool threads_prepare_child(struct runtime_thread *thread)
{
	uint8_t *is_used = setup()->control->slot_is_used;
	for (uint32_t slot = 0; !thread->child_slot && slot < SLOTS_MAX; slot++) {
		if (LOAD(is_used[slot]) || EXCHANGE(is_used[slot], 1))
			continue;
		if (!process()->slots[slot] && !map_slot(slot)) {
			STORE(is_used[slot], 0);
			break;
		}
		thread->child_address = (uintptr_t)process()->slots[slot];
		thread->child_slot = slot + 1;
	}
	return thread->child_slot;
}

/* NULL unless a thread of this address space has the slot. */
static struct runtime_thread *sibling(const struct runtime_thread *thread, uint32_t slot)
{
	struct runtime_thread *other = process()->slots[slot];
	return other && LOAD(other->space) == thread->space ? other : NULL;
}

/* A thread fills `room`, sets `is_in_cache` and then reads the epoch, so it sees one or the other.
 */
void threads_interrupt(const struct runtime_thread *thread)
{
	EXCHANGE(process()->epoch, process()->epoch + 1);
	for (uint32_t slot = 0; slot < process()->slot_count; slot++) {
		struct runtime_thread *other = sibling(thread, slot);
		if (other)
			__builtin_memset(other->room, 0, STAGED_LIMIT / 256);
	}
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void threads_stop(const struct runtime_thread *thread)
{
	threads_interrupt(thread);
	for (uint32_t slot = 0; slot < process()->slot_count; slot++)
		for (const struct runtime_thread *other;
		     (other = sibling(thread, slot)) && LOAD(other->is_in_cache);)
			SYSTEM_CALL(sched_yield, 0);
}

static bool overlaps(uint64_t start, uint64_t end, const void *memory, size_t size)
{
	return memory && start < (uintptr_t)memory + size && (uintptr_t)memory < end;
}

bool threads_own_memory(uint64_t start, uint64_t end)
{
	for (uint32_t slot = 0; slot < process()->slot_count; slot++)
		if (overlaps(start, end, process()->slots[slot], sizeof(struct runtime_thread)))
			return true;
	return overlaps(start, end, setup()->control, CONTROL_SIZE) ||
	       overlaps(start, end, (void *)RUNTIME_BASE, RUNTIME_END - RUNTIME_BASE);
}
