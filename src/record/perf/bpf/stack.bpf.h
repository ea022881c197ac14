/* Copies what has changed in the part of the user stack that is in use. */
#pragma once

#include "record/perf/bpf/output.bpf.h"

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
	PIECE_PAGES = SYSCALL_BPF_MIRROR_BYTES / PAGE_BYTES + 1,
	CHUNK_BYTES = SYSCALL_BPF_CHUNK_BYTES,
	CHUNK_WORDS = CHUNK_BYTES / 8,
	/* The most that whole chunks and the words for their pages add to the pieces. */
	CHANGES_OVERHEAD = SYSCALL_BPF_STACK_PIECES * (2 * CHUNK_BYTES + 8 * PIECE_PAGES),
};

static __always_inline bool chunk_differs(const __u64 *one, const __u64 *other)
{
	__u64 difference = 0;
#pragma unroll
	for (int i = 0; i < CHUNK_WORDS; i++)
		difference |= one[i] ^ other[i];
	return difference;
}

/* Read from memory each time, so that the verifier meets the same state after every chunk. */
static __always_inline __u64 *append(struct workspace *space, __u8 *record, __u32 size)
{
	__u32 at = *(volatile __u32 *)&space->used;
	space->used = at + size;
	return (__u64 *)(record + (at & 0xffff));
}

/* For whole chunks within one page. Returns whether they could be read; if not, they are zeros. */
__noinline int copy_stack_page(__u32 index, __u64 piece, __u64 address, __u64 size)
{
	struct workspace *space = workspace_at(index);
	const struct syscall_bpf_ring *ring = ring_here();
	if (!settings.stacks || !space || !ring)
		return false;
	struct mirror *mirror = bpf_map_lookup_elem(&mirrors, &ring->mirror);
	__u8 *record = record_at(&space->place);
	if (!mirror || !record)
		return false;
	/* For the verifier of Linux 6.1, which forgets a comparison across a spill. */
	size = (size - 1) % PAGE_BYTES + 1;
	bool is_read = !bpf_probe_read_user(mirror->page, size, (void *)address);
	const __u64 *now = mirror->page;
	__u64 at = piece * SYSCALL_BPF_MIRROR_BYTES + address % SYSCALL_BPF_MIRROR_BYTES;
	OPAQUE(at);
	__u64 *before = (void *)mirror->pieces +
			(at & (SYSCALL_BPF_STACK_PIECES * SYSCALL_BPF_MIRROR_BYTES - CHUNK_BYTES));
	__u64 *changed = append(space, record, sizeof(*changed));
	*changed = 0;
	for (__u64 i = 0; i < PAGE_BYTES / CHUNK_BYTES;
	     i++, now += CHUNK_WORDS, before += CHUNK_WORDS) {
		OPAQUE(size);
		if (i * CHUNK_BYTES >= size)
			break;
		if (!chunk_differs(now, before))
			continue;
		*(volatile __u64 *)changed |= 1ULL << i;
		__u64 *sent = append(space, record, CHUNK_BYTES);
#pragma unroll
		for (int word = 0; word < CHUNK_WORDS; word++)
			sent[word] = before[word] = ((volatile const __u64 *)now)[word];
	}
	return is_read;
}

/*
 * Returns the size up to the last page that could be read. A large buffer that is yet to be filled
 * leaves pages untouched in the middle of a stack.
 */
__noinline int copy_stack_piece(__u32 index, __u64 piece, __u64 address, __u64 span)
{
	__u64 at = address & -(__u64)CHUNK_BYTES, size = 0;
	__u64 left = address - at + span + CHUNK_BYTES - 1 & -(__u64)CHUNK_BYTES;
	for (int i = 0; i < PIECE_PAGES && left; i++) {
		__u64 step = smaller(left, PAGE_BYTES - at % PAGE_BYTES);
		if (copy_stack_page(index, piece, at, step))
			size = at + step - address;
		at += step;
		left -= step;
	}
	return smaller(size, span);
}

/* Thread libraries keep the thread pointer just above a thread's stack. */
static __always_inline __u64 live_bytes(const struct task_struct *task, __u64 sp, __u64 thread_top)
{
	__u64 span = smaller(thread_top + TOP_MARGIN - sp, task->mm->start_stack + TOP_MARGIN - sp);
	span = smaller(span, task->thread.fsbase - sp);
	return span <= STACK_SPAN_MAX ? span : UNKNOWN_STACK_BYTES;
}

/* A stack that is too large mostly has one huge frame, and unwinding skips the middle of that. */
static __always_inline void choose_pieces(struct syscall_bpf_entry *entry, __u64 room,
					  const struct task_struct *task,
					  const struct traced_thread *thread)
{
	__u64 sp = entry->registers.sp, height = sp - thread->alternate_base;
	bool is_on_alternate = height < thread->alternate_size;
	__u64 bottom = is_on_alternate ? thread->interrupted_sp - RED_ZONE : sp;
	__u64 size = live_bytes(task, bottom, thread->stack_top);
	if (is_on_alternate) {
		entry->pieces[0].span = smaller(thread->alternate_size - height, room);
		entry->pieces[1].span = smaller(size, room - entry->pieces[0].span);
		entry->second_address = bottom;
	} else {
		entry->pieces[0].span = size <= room ? size : room - OUTER_BYTES;
		entry->pieces[1].span = size <= room ? 0 : OUTER_BYTES;
		entry->second_address = sp + size - OUTER_BYTES;
	}
}

/* The entry's pieces are empty so far. */
static __always_inline void copy_stack(struct workspace *space, __u32 index,
				       struct syscall_bpf_entry *entry,
				       const struct traced_thread *thread)
{
	choose_pieces(entry, SYSCALL_BPF_RECORD_MAX - CHANGES_OVERHEAD - space->used,
		      bpf_get_current_task_btf(), thread);
	if (entry->pieces[0].span)
		entry->pieces[0].size =
			copy_stack_piece(index, 0, entry->registers.sp, entry->pieces[0].span);
	if (entry->pieces[1].span)
		entry->pieces[1].size =
			copy_stack_piece(index, 1, entry->second_address, entry->pieces[1].span);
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
