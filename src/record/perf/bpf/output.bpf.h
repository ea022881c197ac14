/*
 * Where records are put together, and how they reach the recorder.
 *
 * With `settings.ring_bytes` they are written in place, in rings that the recorder has mapped. That
 * costs a fraction of bpf_perf_event_output(), which remains for the engine that needs perf's
 * clock.
 */
#pragma once

#include "record/perf/bpf/maps.bpf.h"

#define BARRIER() asm volatile("" ::: "memory")

static __always_inline struct syscall_bpf_ring *ring_here(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	return bpf_map_lookup_elem(&rings, &cpu);
}

/* Where the header will be, from which a record's offsets count. */
static __always_inline __u8 *record_at(const struct place *place)
{
	__u32 key = place->segment;
	__u8 *segment = bpf_map_lookup_elem(&segments, &key);
	if (!segment || !settings.ring_bytes)
		return segment;
	return segment + place->position % SYSCALL_BPF_SEGMENT_BYTES +
	       sizeof(struct syscall_bpf_sample);
}

static __always_inline bool has_room(const struct syscall_bpf_ring *ring, __u64 position)
{
	return position - *(volatile __u64 *)&ring->tail <
	       syscall_bpf_ring_room(settings.ring_bytes);
}

static __always_inline void move_to_head(const struct syscall_bpf_ring *ring, struct place *ret)
{
	ret->position = ring->head;
	ret->segment = ring->first_segment +
		       (ring->head & (syscall_bpf_ring_span(settings.ring_bytes) - 1)) /
			       SYSCALL_BPF_SEGMENT_BYTES;
}

/*
 * Holds this CPU's ring until its last record is sent. Fails if it is full, or if a task that was
 * preempted holds it. Without rings, the record gets the segment `index`.
 */
static __always_inline bool take_place(__u32 index, struct place *ret)
{
	if (!settings.ring_bytes) {
		ret->segment = index;
		return true;
	}
	struct syscall_bpf_ring *ring = ring_here();
	if (!ring || __sync_lock_test_and_set(&ring->is_held, 1))
		return false;
	if (!has_room(ring, ring->head)) {
		ring->is_held = 0;
		return false;
	}
	move_to_head(ring, ret);
	return true;
}

static __always_inline void give_up_place(void)
{
	struct syscall_bpf_ring *ring = ring_here();
	if (settings.ring_bytes && ring)
		ring->is_held = 0;
}

static __always_inline void wake_recorder(void)
{
	__u64 nothing = 0;
	bpf_ringbuf_output(&alarm, &nothing, sizeof(nothing), 0);
}

static __always_inline __u64 sample_size(__u64 record_size)
{
	return sizeof(struct syscall_bpf_sample) + (record_size + 7 & -8ULL);
}

/* The recorder is woken after each quarter of a ring, which leaves the rest for it to be late in.
 */
static __always_inline void publish(struct syscall_bpf_ring *ring,
				    struct syscall_bpf_header *header,
				    const struct traced_thread *thread, __u64 size)
{
	struct syscall_bpf_sample *sample = (struct syscall_bpf_sample *)header - 1;
	sample->type = SYSCALL_BPF_SAMPLE_TYPE;
	sample->size = size = sample_size(size);
	sample->pid = thread->pid;
	sample->tid = thread->tid;
	sample->cpu = bpf_get_smp_processor_id();
	sample->time = bpf_ktime_get_ns();
	__u64 before = ring->head;
	BARRIER();
	ring->head = before + size;
	BARRIER();
	if ((before ^ (before + size)) >= settings.ring_bytes / 4)
		wake_recorder();
}

static __always_inline void sign(struct syscall_bpf_header *header,
				 const struct traced_thread *thread)
{
	header->pid = thread->pid;
	header->tid = thread->tid;
	header->lost = thread->lost;
}

static __always_inline bool note_sent(struct traced_thread *thread)
{
	if (thread->lost)
		bpf_map_delete_elem(&losses, &(__s32){ thread->tid });
	thread->lost = 0;
	return true;
}

static __always_inline bool output_to_perf(void *context, struct traced_thread *thread,
					   struct syscall_bpf_header *header, __u64 size)
{
	size -= sizeof(header->raw_size);
	OPAQUE(size);
	return size <= SYSCALL_BPF_RECORD_MAX &&
	       !bpf_perf_event_output(context, &perf_rings, BPF_F_CURRENT_CPU, &header->kind,
				      size) &&
	       note_sent(thread);
}

/* If another record is to follow and could not, this one is not sent either, and keeps its place.
 */
static __always_inline bool send(void *context, struct traced_thread *thread,
				 struct workspace *space, bool is_last)
{
	struct syscall_bpf_header *header = (void *)record_at(&space->place);
	if (!header)
		return false;
	sign(&space->header, thread);
	*header = space->header;
	if (!settings.ring_bytes)
		return output_to_perf(context, thread, header, space->used);
	struct syscall_bpf_ring *ring = ring_here();
	if (!ring || (!is_last && !has_room(ring, ring->head + sample_size(space->used))))
		return false;
	publish(ring, header, thread, space->used);
	if (is_last)
		ring->is_held = 0;
	else
		move_to_head(ring, &space->place);
	return note_sent(thread);
}

/* For a record that is whole on the stack. `size` is a constant. */
static __always_inline bool send_event(void *context, struct traced_thread *thread,
				       struct syscall_bpf_header *header, __u64 size)
{
	sign(header, thread);
	if (!settings.ring_bytes)
		return output_to_perf(context, thread, header, size);
	struct place place;
	struct syscall_bpf_ring *ring = ring_here();
	if (!ring || !take_place(0, &place))
		return false;
	void *record = record_at(&place);
	if (record) {
		bpf_probe_read_kernel(record, size, header);
		publish(ring, record, thread, size);
	}
	ring->is_held = 0;
	return record && note_sent(thread);
}

/* A drop is reported with the thread's next record. In case there is none, it is put in a map too.
 */
static __always_inline void note_drop(struct traced_thread *thread)
{
	struct syscall_bpf_loss loss = { thread->pid, thread->lost + 1 };
	/* The unreported drops of an earlier thread with this tid must not be overwritten. */
	if (bpf_map_update_elem(&losses, &(__s32){ thread->tid }, &loss,
				thread->lost ? BPF_ANY : BPF_NOEXIST))
		count_stray_loss(1);
	else
		thread->lost++;
}

static __always_inline void send_last(void *context, struct traced_thread *thread,
				      struct workspace *space)
{
	if (!send(context, thread, space, true))
		note_drop(thread);
}

static __always_inline void emit_event(void *context, struct traced_thread *thread,
				       struct syscall_bpf_header *header, __u64 size)
{
	if (!send_event(context, thread, header, size))
		note_drop(thread);
}
