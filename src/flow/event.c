#include "flow/event.h"

void flow_batch_grow(struct flow_batch *batch)
{
	batch->capacity = MAX(2 * batch->capacity, 1024);
	batch->events = g_renew(struct flow_event, batch->events, batch->capacity);
}

void flow_batch_add_brief_calls(struct flow_batch *batch, const struct brief_count *counts,
				size_t count)
{
	if (batch->brief_count + count > batch->brief_capacity) {
		batch->brief_capacity = 2 * (batch->brief_count + count);
		batch->brief_calls =
			g_renew(struct brief_count, batch->brief_calls, batch->brief_capacity);
	}
	memcpy(batch->brief_calls + batch->brief_count, counts, count * sizeof(*counts));
	batch->brief_count += count;
}

void flow_batch_reserve_whole_calls(struct flow_batch *batch, size_t extra)
{
	if (batch->whole_count + extra <= batch->whole_capacity)
		return;
	batch->whole_capacity = 2 * (batch->whole_count + extra);
	batch->whole_calls = g_renew(struct whole_call, batch->whole_calls, batch->whole_capacity);
}

struct syscall_record *flow_batch_keep_syscall(struct flow_batch *batch,
					       struct syscall_record *syscall)
{
	if (!batch->syscalls)
		batch->syscalls =
			g_ptr_array_new_with_free_func((GDestroyNotify)syscall_record_unref);
	g_ptr_array_add(batch->syscalls, syscall_record_ref(syscall));
	return syscall;
}

void *flow_batch_keep_copy(struct flow_batch *batch, const void *block, size_t size)
{
	if (!batch->blocks)
		batch->blocks = g_ptr_array_new_with_free_func(g_free);
	void *copy = g_memdup2(block, size);
	g_ptr_array_add(batch->blocks, copy);
	return copy;
}

void flow_batch_swap_events(struct flow_batch *a, struct flow_batch *b)
{
	const struct flow_batch first = *a;
	a->events = b->events;
	a->count = b->count;
	a->capacity = b->capacity;
	b->events = first.events;
	b->count = first.count;
	b->capacity = first.capacity;
}

void flow_batch_clear(struct flow_batch *batch)
{
	batch->count = batch->brief_count = batch->whole_count = 0;
	batch->is_urgent = false;
	g_clear_pointer(&batch->syscalls, g_ptr_array_unref);
	g_clear_pointer(&batch->blocks, g_ptr_array_unref);
	g_clear_pointer(&batch->values, g_ptr_array_unref);
}

void flow_batch_deinit(struct flow_batch *batch)
{
	flow_batch_clear(batch);
	g_free(batch->events);
	g_free(batch->brief_calls);
	g_free(batch->whole_calls);
}
