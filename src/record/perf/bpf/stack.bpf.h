/* Copies the part of the user stack that is in use. */
#pragma once

#include "record/perf/bpf/maps.bpf.h"

enum {
	/* A stack pointer further than this below a top is on some other stack. */
	STACK_SPAN_MAX = 16 << 20,
	/* For a stack that the program made itself, such as a coroutine's. */
	UNKNOWN_STACK_BYTES = 16 << 10,
	/* How much of its outer end is kept of a stack that does not fit in a record. */
	OUTER_BYTES = 12 << 10,
	/* A new thread's first function may find its arguments above the stack pointer. */
	TOP_MARGIN = 32,
	RED_ZONE = 128,
	RECORD_PAGES = SYSCALL_BPF_RECORD_MAX / PAGE_BYTES + 2,
};

/* Memory that cannot be read becomes zeros. */
__noinline int read_stack(__u32 index, __u64 offset, __u64 address, __u64 size)
{
	struct workspace *space = workspace_at(index);
	return space && offset <= SYSCALL_BPF_RECORD_MAX && size <= PAGE_BYTES &&
	       !bpf_probe_read_user(space->bytes + offset, size, (void *)address);
}

/* Appends to the record, and returns how many bytes. */
__noinline int copy_stack_piece(__u32 index, __u64 address, __u64 size)
{
	struct workspace *space = workspace_at(index);
	if (!space)
		return 0;
	__u64 offset = space->used;
	size = smaller(size, SYSCALL_BPF_RECORD_MAX - offset);
	OPAQUE(offset);
	OPAQUE(size);
	if (offset <= SYSCALL_BPF_CAPTURES_MAX && size <= SYSCALL_BPF_RECORD_MAX &&
	    !bpf_probe_read_user(space->bytes + offset, size, (void *)address)) {
		space->used += size;
		return size;
	}
	/* A large buffer that is yet to be filled leaves pages untouched in the middle of a stack.
	 */
	__u64 done = 0;
	for (int i = 0; i < RECORD_PAGES && done < size; i++) {
		__u64 step = smaller(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
		if (read_stack(index, offset + done, address + done, step))
			space->used = offset + done + step;
		done += step;
	}
	return space->used - offset;
}

/* `thread_top` may be 0. Thread libraries keep the thread pointer just above a thread's stack. */
__noinline int live_bytes(__u64 sp, __u64 thread_top)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	__u64 span = smaller(thread_top + TOP_MARGIN - sp, task->mm->start_stack + TOP_MARGIN - sp);
	span = smaller(span, task->thread.fsbase - sp);
	return span <= STACK_SPAN_MAX ? span : UNKNOWN_STACK_BYTES;
}

/* A stack that is too large mostly has one huge frame, and unwinding skips the middle of that. */
static __always_inline void copy_ordinary_stack(struct workspace *space, __u32 index, __u64 sp,
						__u64 size)
{
	struct syscall_bpf_entry *entry = &space->entry;
	__u64 room = SYSCALL_BPF_RECORD_MAX - space->used;
	if (size <= room) {
		entry->stack_bytes[0] = copy_stack_piece(index, sp, size);
		return;
	}
	entry->stack_bytes[0] = copy_stack_piece(index, sp, room - OUTER_BYTES);
	entry->second_address = sp + size - OUTER_BYTES;
	entry->stack_bytes[1] = copy_stack_piece(index, entry->second_address, OUTER_BYTES);
}

static __always_inline void copy_stack(struct workspace *space, __u32 index,
				       const struct traced_thread *thread)
{
	struct syscall_bpf_entry *entry = &space->entry;
	__u64 sp = entry->registers.sp;
	__u64 height = sp - thread->alternate_base;
	if (height >= thread->alternate_size) {
		copy_ordinary_stack(space, index, sp, live_bytes(sp, thread->stack_top));
		return;
	}
	entry->stack_bytes[0] = copy_stack_piece(index, sp, thread->alternate_size - height);
	sp = thread->interrupted_sp - RED_ZONE;
	entry->second_address = sp;
	entry->stack_bytes[1] = copy_stack_piece(index, sp, live_bytes(sp, thread->stack_top));
}

/* The kernel may forget the alternate stack while a handler runs on it, so it is kept here. */
static __always_inline void note_interruption(struct traced_thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 sp = ((const struct syscall_bpf_registers *)bpf_task_pt_regs(task))->sp;
	if (sp - thread->alternate_base < thread->alternate_size)
		return;
	thread->alternate_base = task->sas_ss_sp;
	thread->alternate_size = task->sas_ss_size;
	thread->interrupted_sp = sp;
}
