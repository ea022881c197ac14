/* Copies what a call's arguments point to, as its plan says. */
#pragma once

#include "record/perf/bpf/paths.bpf.h"

#define CAPTURE_OPAQUE OPAQUE
#include "syscalls/capture_machine.h"

enum {
	/* Two short loops, one within the other, are verified much faster than a long one. */
	MOVES_PER_RUN = 48,
	RUNS_PER_BATCH = 64,
	EXECVE = 59,
	I386_EXECVE = 11,
};

_Static_assert(sizeof(struct syscall_bpf_entry) + CAPTURE_BATCH_BYTES <= SYSCALL_BPF_CAPTURES_MAX,
	       "a batch fits in a record");
_Static_assert(MOVES_PER_RUN *RUNS_PER_BATCH *CAPTURE_MOVE_COST >= CAPTURE_FULL_BYTES,
	       "a batch that runs out of moves has used as much of the budget as a full one");

/* The machine's context. */
struct reading {
	__u32 index, captures_at;
};

CAPTURE_INLINE int capture_read(void *context, __u64 address, void *ret, __u64 size)
{
	return !bpf_probe_read_user(ret, size, (void *)address);
}

CAPTURE_INLINE long capture_read_string(void *context, __u64 address, void *ret, __u64 room)
{
	/* Bounded here, since the verifier of Linux 6.1 forgets a caller's check across a spill. */
	long size = bpf_probe_read_user_str(ret, capture_bound(room, CAPTURE_PIECE_BYTES) + 1,
					    (void *)address);
	/* That kernel gives 0, not 1, for an empty string. */
	return size > 0 ? size - 1 : size < 0 ? -1 : 0;
}

CAPTURE_INLINE long capture_read_link(void *context, int fd, __u8 *batch, __u64 at)
{
	const struct reading *reading = context;
	return copy_descriptor_path(reading->index, reading->captures_at + at, fd);
}

__noinline int advance_captures(__u32 index)
{
	struct workspace *space = workspace_at(index);
	__u8 *record = space ? record_at(&space->place) : NULL;
	if (!record)
		return CAPTURE_DONE;
	struct reading reading = { index, space->captures_at };
	__u8 *batch = record + capture_bound(reading.captures_at, sizeof(struct syscall_bpf_entry));
	return capture_advance(&space->capture, batch, &reading);
}

__noinline int run_captures(__u32 index)
{
	int progress = CAPTURE_GOES_ON;
	for (int i = 0; i < MOVES_PER_RUN && progress == CAPTURE_GOES_ON; i++)
		progress = advance_captures(index);
	return progress;
}

__noinline int fill_batch(__u32 index)
{
	int progress = CAPTURE_GOES_ON;
	for (int i = 0; i < RUNS_PER_BATCH && progress == CAPTURE_GOES_ON; i++)
		progress = run_captures(index);
	return progress;
}

/* Puts the next batch into the record. Returns whether another follows. */
static __always_inline bool take_batch(struct workspace *space, __u32 index)
{
	capture_next_batch(&space->capture);
	/* One move is all that most calls need. */
	int progress = advance_captures(index);
	if (progress == CAPTURE_GOES_ON)
		progress = fill_batch(index);
	space->header.capture_bytes = space->capture.used;
	space->header.capture_count = space->capture.count;
	space->used = space->captures_at + space->capture.used;
	return progress != CAPTURE_DONE;
}

/*
 * The caller's memory is gone after an exec, but the kernel has put the path and the arguments on
 * the new stack. For a script it has changed the arguments, and for execveat the path.
 */
static __always_inline void point_at_new_stack(struct capture_state *state,
					       const struct traced_thread *thread)
{
	const struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	state->word_size = memory->start_stack >> 32 ? 8 : 4;
	__u64 argv = thread->is_script ? 0 : memory->start_stack + state->word_size;
	if (thread->number == (thread->is_i386 ? I386_EXECVE : EXECVE)) {
		state->args[0] = memory->env_end;
		state->args[1] = argv;
	} else {
		state->args[1] = 0;
		state->args[2] = argv;
	}
}

/* For the record that has been begun. A page that was missing at entry may be there at exit. */
static __always_inline void begin_captures(struct workspace *space,
					   const struct traced_thread *thread)
{
	struct capture_state *state = &space->capture;
	__builtin_memcpy(state->args, thread->args, sizeof(thread->args));
	state->args[SYSCALL_MAX_ARGS] =
		thread->is_i386 ? (__s32)space->header.value : space->header.value;
	state->string_limit = settings.string_limit;
	state->word_size = thread->is_i386 ? 4 : 8;
	state->is_exit = space->header.kind == SYSCALL_BPF_EXIT;
	state->wants_paths = settings.descriptor_paths;
	state->unread_steps = thread->unread_steps;
	if (thread->has_execed)
		point_at_new_stack(state, thread);
	capture_begin(state, thread->is_i386, (__u32)thread->number);
}
