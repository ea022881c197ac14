/* Copies what a call's arguments point to, as its plan says. */
#pragma once

#include "record/perf/bpf/maps.bpf.h"

/* As enum syscall_capture_flag and struct sample_tail_capture, whose headers need a C library. */
enum { CAPTURE_CUT = 1, CAPTURE_DESCRIPTOR_PATH = 2, CAPTURE_HEADER_BYTES = 4 };
enum { ARGV_STRINGS = 256 };

/* Where the next capture's bytes go, with room for any one capture; NULL if the record is full. */
static __always_inline __u8 *capture_room(struct workspace *space)
{
	__u64 used = space->used;
	OPAQUE(used);
	if (used > SYSCALL_BPF_CAPTURES_MAX - SYSCALL_PLAN_MAX_SIZE - 2 * CAPTURE_HEADER_BYTES)
		return NULL;
	return space->bytes + used + CAPTURE_HEADER_BYTES;
}

static __always_inline void keep_capture(struct workspace *space, __u8 *room, __u32 size,
					 __u8 argument, __u8 flags)
{
	room[-4] = size;
	room[-3] = size >> 8;
	room[-2] = argument;
	room[-1] = flags;
	space->used += CAPTURE_HEADER_BYTES + size;
}

/* The functions that copy return false if the memory cannot be read now. */
__noinline int copy_bytes(__u32 index, __u32 argument, __u64 address, __u64 length, __u64 limit)
{
	struct workspace *space = workspace_at(index);
	__u8 *room = space ? capture_room(space) : NULL;
	__u64 size = smaller(length, limit);
	OPAQUE(size);
	if (!room || size > SYSCALL_PLAN_MAX_SIZE ||
	    bpf_probe_read_user(room, size, (void *)address))
		return false;
	keep_capture(space, room, size, argument, size < length ? CAPTURE_CUT : 0);
	return true;
}

/* Returns the size with the NUL, or an error. Linux 6.1 gives 0 for an empty string. */
static __always_inline long read_string(void *ret, __u64 room, __u64 address)
{
	/* Bounded here, since that kernel's verifier forgets a caller's check across a spill. */
	OPAQUE(room);
	if (room > SYSCALL_PLAN_MAX_SIZE + 2)
		return -1;
	long size = bpf_probe_read_user_str(ret, room, (void *)address);
	if (size)
		return size;
	*(char *)ret = '\0';
	return 1;
}

__noinline int copy_string(__u32 index, __u32 argument, __u64 address, __u64 limit)
{
	struct workspace *space = workspace_at(index);
	__u8 *room = space ? capture_room(space) : NULL;
	if (!room || limit > SYSCALL_PLAN_MAX_SIZE)
		return false;
	/* One byte more than the limit, besides the NUL, tells whether the string goes on. */
	long length = read_string(room, limit + 2, address) - 1;
	if (length < 0)
		return false;
	keep_capture(space, room, smaller(length, limit), argument,
		     (__u64)length > limit ? CAPTURE_CUT : 0);
	return true;
}

static __always_inline bool read_word(const struct workspace *space, __u64 array, __u64 position,
				      __u64 *ret)
{
	*ret = 0;
	if (space->is_i386)
		return !bpf_probe_read_user(ret, 4, (void *)(array + 4 * position));
	return !bpf_probe_read_user(ret, 8, (void *)(array + 8 * position));
}

enum argv_progress { ARGV_GOES_ON, ARGV_ENDED, ARGV_CUT, ARGV_UNREADABLE };

__noinline int append_argv_string(__u32 index, __u64 array, __u64 position, __u64 end)
{
	struct workspace *space = workspace_at(index);
	__u64 string;
	if (!space || !read_word(space, array, position, &string))
		return ARGV_UNREADABLE;
	if (!string)
		return ARGV_ENDED;
	__u64 at = space->argv_end;
	__u64 room = end - at;
	OPAQUE(at);
	OPAQUE(room);
	if (at > SYSCALL_BPF_CAPTURES_MAX || !room || room > SYSCALL_PLAN_MAX_SIZE)
		return ARGV_CUT;
	long size = read_string(space->bytes + at, room + 1, string);
	if (size <= 0)
		return ARGV_UNREADABLE;
	space->argv_end += smaller(size, room);
	return (__u64)size > room ? ARGV_CUT : ARGV_GOES_ON;
}

__noinline int copy_argv(__u32 index, __u32 argument, __u64 array, __u64 limit)
{
	struct workspace *space = workspace_at(index);
	if (!space)
		return false;
	__u32 start = space->used + CAPTURE_HEADER_BYTES;
	space->argv_end = start;
	int progress = ARGV_GOES_ON;
	for (__u64 i = 0; i < ARGV_STRINGS && progress == ARGV_GOES_ON; i++)
		progress = append_argv_string(index, array, i, start + limit);
	__u8 *room = capture_room(space);
	if (!room || progress == ARGV_UNREADABLE)
		return false;
	keep_capture(space, room, space->argv_end - start, argument,
		     progress == ARGV_ENDED ? 0 : CAPTURE_CUT);
	return true;
}

static __always_inline const struct syscall_step *step_at(__u32 rule_index, __u64 position)
{
	const struct syscall_bpf_rule *rule = bpf_map_lookup_elem(&rules, &rule_index);
	OPAQUE(position);
	if (!rule || position >= SYSCALL_PLAN_MAX_STEPS)
		return NULL;
	OPAQUE(rule);
	return &rule->plan.steps[position];
}

static __always_inline __u64 step_limit(const struct syscall_step *step)
{
	return step->limited ? smaller(step->size, settings.string_limit) : step->size;
}

__noinline int take_step(__u32 index, __u32 rule_index, __u32 position)
{
	struct workspace *space = workspace_at(index);
	const struct syscall_step *step = step_at(rule_index, position);
	if (!space || !step)
		return true;
	__u64 address = space->args[step->argument & 7];
	if (!address || !syscall_step_applies(step, space->args[step->condition_argument & 7]))
		return true;
	__u64 length = space->args[step->length_argument & 7];
	switch (step->how) {
	case SYSCALL_STEP_STRING:
		return copy_string(index, step->argument, address, step_limit(step));
	case SYSCALL_STEP_ARGV:
		return copy_argv(index, step->argument, address, step_limit(step));
	case SYSCALL_STEP_FIXED:
		length = step->size;
		break;
	case SYSCALL_STEP_LENGTH_IN_ARGUMENT:
		length <<= step->length_shift;
		break;
	case SYSCALL_STEP_LENGTH_IN_RESULT:
		length = smaller(length, space->result);
		break;
	case SYSCALL_STEP_LENGTH_BEHIND_POINTER: {
		__u32 behind;
		if (bpf_probe_read_user(&behind, sizeof(behind), (void *)length))
			return false;
		length = behind;
		break;
	}
	case SYSCALL_STEP_FIRST_IOVEC:
		if (!length)
			return true;
		if (!read_word(space, address, 1, &length) ||
		    !read_word(space, address, 0, &address))
			return false;
		if (step->when == SYSCALL_STEP_AT_EXIT)
			length = smaller(length, space->result);
		break;
	default:
		return true;
	}
	return copy_bytes(index, step->argument, address, length, step_limit(step));
}

/*
 * The caller's memory is gone after an exec, but the kernel has put the path and the arguments on
 * the new stack. For a script it has changed the arguments, and for execveat the path.
 */
__noinline int take_step_after_exec(__u32 index, __u32 rule_index, __u32 position, __u32 is_script)
{
	const struct syscall_step *step = step_at(rule_index, position);
	const struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	if (!step)
		return false;
	if (step->how == SYSCALL_STEP_STRING && step->argument == 0)
		return copy_string(index, 0, memory->env_end, step_limit(step));
	return step->how == SYSCALL_STEP_ARGV && !is_script &&
	       copy_bytes(index, step->argument, memory->arg_start,
			  memory->arg_end - memory->arg_start, step_limit(step));
}
