/*
 * Carries out a capture plan. BPF, ptrace and the translator all compile this one text, so it has
 * no loop, no recursion and no library: each call of capture_advance() makes one small move.
 *
 * Whoever includes it defines the three functions that reach the program, and may define
 * CAPTURE_OPAQUE to keep the compiler from moving a bound away from its use.
 */
#pragma once

#include "syscalls/capture_plan.h"
#include "syscalls/capture_plan.inc"

#ifndef CAPTURE_OPAQUE
#define CAPTURE_OPAQUE(variable) ((void)0)
#endif
#define CAPTURE_INLINE static inline __attribute__((always_inline))

/* Whether all of it could be read. */
CAPTURE_INLINE int capture_read(void *context, __u64 address, void *ret, __u64 size);
/* Returns the length without the NUL, `room` if there is none so far, or -1. It may write a NUL. */
CAPTURE_INLINE long capture_read_string(void *context, __u64 address, void *ret, __u64 room);
/* As readlink, for a descriptor or AT_FDCWD, into `batch + at`, which has room for a piece. */
CAPTURE_INLINE long capture_read_link(void *context, int fd, __u8 *batch, __u64 at);

enum capture_progress {
	CAPTURE_GOES_ON,
	/* The caller hands the batch on, and calls capture_next_batch(). */
	CAPTURE_BATCH_FULL,
	CAPTURE_DONE,
};

enum capture_phase {
	CAPTURE_CHOOSING,
	CAPTURE_STEPPING,
	CAPTURE_IN_BYTES,
	CAPTURE_IN_STRING,
	CAPTURE_IN_ARGV,
	CAPTURE_IN_ARGV_STRING,
	CAPTURE_ENDED,
};

enum {
	/* Up to here, a batch has room for a header, an address, a piece and a NUL. */
	CAPTURE_FULL_BYTES = CAPTURE_BATCH_BYTES - CAPTURE_PIECE_BYTES - 16,
	CAPTURE_BATCH_COUNT = 255,
	CAPTURE_MOVE_COST = 4,
	CAPTURE_MOST_ELEMENTS = 1024,
	CAPTURE_CURRENT_DIRECTORY = -100,
};

CAPTURE_INLINE void capture_next_batch(struct capture_state *state)
{
	if (state->open)
		state->flags |= SYSCALL_CAPTURE_CONTINUED;
	state->used = state->count = state->open = 0;
}

CAPTURE_INLINE __u64 capture_smaller(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/* The verifier forgets what was stored in the state, so every index is bounded where it is used. */
CAPTURE_INLINE __u64 capture_bound(__u64 index, __u64 last)
{
	CAPTURE_OPAQUE(index);
	if (index > last)
		index = last;
	CAPTURE_OPAQUE(index);
	return index;
}

CAPTURE_INLINE const struct capture_step *capture_step_at(__u64 index)
{
	return &capture_steps[capture_bound(index, CAPTURE_STEPS - 1)];
}

CAPTURE_INLINE __u8 *capture_place(__u8 *batch, __u64 at)
{
	return batch + capture_bound(at, CAPTURE_BATCH_BYTES);
}

/* The fields of `state` up to `unread_steps` are the caller's to set. */
CAPTURE_INLINE void capture_begin(struct capture_state *state, int is_i386, __u64 nr)
{
	const __u16 *choices = capture_first_choices[capture_bound(is_i386, 1)];
	state->choice =
		nr < SYSCALL_NR_LIMIT ? choices[capture_bound(nr, SYSCALL_NR_LIMIT - 1)] : 0;
	state->phase = CAPTURE_CHOOSING;
	state->used = state->count = state->open = state->depth = 0;
	state->budget = (__s32)capture_budget(state->string_limit);
	state->total = state->args[SYSCALL_MAX_ARGS];
}

CAPTURE_INLINE void capture_choose(struct capture_state *state)
{
	const struct capture_choice *choice =
		&capture_choices[capture_bound(state->choice++, CAPTURE_CHOICES - 1)];
	if ((state->args[choice->arguments[0] & 7] & choice->conditions[0].mask) !=
		    choice->conditions[0].value ||
	    (state->args[choice->arguments[1] & 7] & choice->conditions[1].mask) !=
		    choice->conditions[1].value)
		return;
	state->frames[0].elements_left = 0;
	state->frames[0].first_step = choice->first_step;
	state->frames[0].next_step =
		choice->first_step + choice->leading_descriptors * !state->wants_paths;
	state->frames[0].end_step = choice->first_step + choice->step_count;
	state->phase = CAPTURE_STEPPING;
}

/* It counts as cut until it is closed. */
CAPTURE_INLINE void capture_open(struct capture_state *state, __u8 *batch)
{
	__u8 *header = capture_place(batch, state->used);
	state->open = state->used + 1;
	state->count++;
	state->used += sizeof(struct capture_header);
	header[2] = state->argument;
	header[3] = state->flags | SYSCALL_CAPTURE_CUT;
	if (state->argument == CAPTURE_BY_ADDRESS && !(state->flags & SYSCALL_CAPTURE_CONTINUED)) {
		__builtin_memcpy(header + sizeof(struct capture_header), &state->address, 8);
		state->used += 8;
		state->budget -= 8;
	}
}

CAPTURE_INLINE void capture_extend(struct capture_state *state, __u8 *batch, __u64 size)
{
	__u8 *header = capture_place(batch, state->open - 1);
	state->used += size;
	state->budget -= (__s32)size;
	__u32 total = state->used - (state->open - 1) - sizeof(struct capture_header);
	header[0] = (__u8)total;
	header[1] = (__u8)(total >> 8);
}

CAPTURE_INLINE void capture_close(struct capture_state *state, __u8 *batch, int is_cut)
{
	capture_extend(state, batch, 0);
	capture_place(batch, state->open - 1)[3] =
		state->flags | (is_cut ? SYSCALL_CAPTURE_CUT : 0);
	state->open = 0;
	state->phase = CAPTURE_STEPPING;
}

CAPTURE_INLINE void capture_drop(struct capture_state *state)
{
	state->used = state->open - 1;
	state->count--;
	state->open = 0;
	state->phase = CAPTURE_STEPPING;
}

CAPTURE_INLINE __u32 capture_own_step_bit(const struct capture_state *state)
{
	return 1U << ((state->frames[0].next_step - 1 - state->frames[0].first_step) & 31);
}

CAPTURE_INLINE void capture_note_unread(struct capture_state *state)
{
	if (!state->is_exit)
		state->unread_steps |= capture_own_step_bit(state);
}

/* Returns whether the piece could be read. */
CAPTURE_INLINE int capture_copy_piece(struct capture_state *state, __u8 *batch, void *context)
{
	__u64 size = capture_bound(state->left, CAPTURE_PIECE_BYTES);
	__u8 *place = capture_place(batch, state->used);
	long length = (long)size;
	if (state->phase != CAPTURE_IN_BYTES)
		length = capture_read_string(context, state->address, place, size);
	else if (size && !capture_read(context, state->address, place, size))
		length = -1;
	if (length < 0)
		return 0;
	capture_extend(state, batch, (__u64)length);
	state->address += (__u64)length;
	state->left -= (__u32)length;
	if ((__u64)length == size && state->left)
		return 1;

	__u8 next = 0;
	if (state->phase == CAPTURE_IN_BYTES) {
		capture_close(state, batch, state->is_cut);
	} else if (state->phase == CAPTURE_IN_ARGV_STRING && state->left) {
		*capture_place(batch, state->used) = '\0';
		capture_extend(state, batch, 1);
		state->left--;
		state->phase = CAPTURE_IN_ARGV;
	} else {
		capture_close(state, batch,
			      !state->left &&
				      (state->phase == CAPTURE_IN_ARGV_STRING ||
				       !capture_read(context, state->address, &next, 1) || next));
	}
	return 1;
}

CAPTURE_INLINE int capture_find_argv_string(struct capture_state *state, __u8 *batch, void *context)
{
	__u64 string = 0;
	if (!capture_read(context, state->argv, &string, capture_bound(state->word_size, 8)))
		return 0;
	state->argv += state->word_size;
	state->address = string;
	state->phase = CAPTURE_IN_ARGV_STRING;
	if (!string || !state->left)
		capture_close(state, batch, string != 0);
	else
		capture_extend(state, batch, 0);
	return 1;
}

CAPTURE_INLINE void capture_copy(struct capture_state *state, __u8 *batch, void *context)
{
	if (!state->open)
		capture_open(state, batch);
	if (state->phase == CAPTURE_IN_ARGV ? capture_find_argv_string(state, batch, context)
					    : capture_copy_piece(state, batch, context))
		return;
	capture_drop(state);
	capture_note_unread(state);
}

/* Reads an argument, or a field of the current element. */
CAPTURE_INLINE int capture_operand(const struct capture_state *state, void *context, __u64 at,
				   __u64 size, __u64 *ret)
{
	*ret = 0;
	if (state->depth)
		return capture_read(context, state->frames[state->depth & 3].element + at, ret,
				    capture_bound(size, 8));
	*ret = size < 8 ? (__u32)state->args[at & 7] : state->args[at & 7];
	return 1;
}

CAPTURE_INLINE void capture_descriptor(struct capture_state *state, __u8 *batch, void *context,
				       const struct capture_step *step)
{
	__u64 fd = 0;
	if (!state->wants_paths || !capture_operand(state, context, step->pointer_at, 4, &fd) ||
	    ((__s32)fd < 0 && (__s32)fd != CAPTURE_CURRENT_DIRECTORY))
		return;
	state->address = fd;
	state->argument = state->depth ? CAPTURE_BY_ADDRESS : (__u8)step->pointer_at;
	state->flags = SYSCALL_CAPTURE_DESCRIPTOR_PATH;
	capture_open(state, batch);
	long size = capture_read_link(context, (__s32)fd, batch, state->used);
	if (size <= 0) {
		capture_drop(state);
		return;
	}
	capture_extend(state, batch, (__u64)size);
	capture_close(state, batch, size == CAPTURE_PIECE_BYTES);
}

/* Finds how many elements there are. */
CAPTURE_INLINE int capture_measure(struct capture_state *state, void *context,
				   const struct capture_step *step, __u64 *ret)
{
	*ret = step->most;
	if (!step->length_size)
		return 1;
	if (!capture_operand(state, context, step->length_at, step->length_size, ret))
		return 0;
	if (step->flags & CAPTURE_STEP_LENGTH_BEHIND_POINTER) {
		__u64 address = *ret;
		*ret = 0;
		if (!capture_read(context, address, ret, 4))
			return 0;
	}
	if (step->flags & CAPTURE_STEP_LENGTH_IN_BITS)
		*ret = (*ret + 7) / 8;
	if (step->flags & CAPTURE_STEP_CAPPED) {
		*ret = capture_smaller(*ret, state->total);
		state->total -= *ret;
	}
	return 1;
}

CAPTURE_INLINE __u64 capture_most(const struct capture_state *state,
				  const struct capture_step *step)
{
	__u64 most = step->most;
	if (step->flags & CAPTURE_STEP_FOLLOWS_LIMIT && state->string_limit > most)
		most = state->string_limit;
	if (step->flags & CAPTURE_STEP_HAS_DESCRIPTORS && state->wants_paths &&
	    most < CAPTURE_MOST_ELEMENTS)
		most = CAPTURE_MOST_ELEMENTS;
	return most;
}

CAPTURE_INLINE void capture_follow(struct capture_state *state, void *context,
				   const struct capture_step *step, __u32 index)
{
	__u64 address = 0;
	__u64 count = 0;
	if (!capture_operand(state, context, step->pointer_at, state->word_size, &address) ||
	    (address && !capture_measure(state, context, step, &count))) {
		capture_note_unread(state);
		return;
	}
	if (!address)
		return;
	__u64 kept = capture_most(state, step);
	if (step->kind == CAPTURE_BYTES)
		kept = capture_smaller(kept, count);
	__u64 size = capture_smaller(kept * step->element_size, (__u32)state->budget);
	if (step->flags & CAPTURE_STEP_COPIES) {
		state->address = state->argv = address;
		state->left = (__u32)size;
		state->is_cut = kept < count || size < kept * step->element_size;
		state->argument = state->depth || step->flags & CAPTURE_STEP_BY_ADDRESS
					  ? CAPTURE_BY_ADDRESS
					  : (__u8)step->pointer_at;
		state->flags = state->is_output ? SYSCALL_CAPTURE_OUTPUT : 0;
		state->phase = CAPTURE_IN_BYTES + step->kind;
	}
	if (!step->child_count || !kept)
		return;
	/* It starts as if it had finished an element before the first. */
	struct capture_frame *frame = &state->frames[++state->depth & 3];
	frame->element = address - step->element_size;
	frame->elements_left = (__u32)kept;
	frame->parent = (__u16)index;
	frame->first_step = step->first_child;
	frame->next_step = frame->end_step = step->first_child + step->child_count;
}

/* As in nanosleep(&time, &time), where the output overwrites the input. */
CAPTURE_INLINE int capture_is_given_twice(const struct capture_state *state, __u64 argument)
{
	const __u64 *args = state->args;
	__u64 address = args[argument & 7];
	return (args[0] == address) + (args[1] == address) + (args[2] == address) +
		       (args[3] == address) >
	       1;
}

CAPTURE_INLINE int capture_is_due(struct capture_state *state, const struct capture_step *step)
{
	enum { EINTR_RESULT = -4, FIRST_RESTART = -516, LAST_RESTART = -512, LAST_ERROR = -4095 };
	__s64 result = (__s64)state->args[SYSCALL_MAX_ARGS];
	state->is_output = step->when != CAPTURE_AT_ENTRY;
	if (!state->is_exit)
		return step->when == CAPTURE_AT_ENTRY;
	switch (step->when) {
	case CAPTURE_AT_ENTRY:
		return step->flags & CAPTURE_STEP_MAY_BE_LATE &&
		       state->unread_steps & capture_own_step_bit(state) &&
		       !capture_is_given_twice(state, step->pointer_at);
	case CAPTURE_IF_SUCCESSFUL:
		return result >= 0 || result < LAST_ERROR;
	case CAPTURE_IF_POSITIVE:
		return result > 0;
	default:
		return result == EINTR_RESULT ||
		       (result >= FIRST_RESTART && result <= LAST_RESTART);
	}
}

CAPTURE_INLINE void capture_next_element(struct capture_state *state, void *context,
					 struct capture_frame *frame)
{
	if (!state->depth) {
		state->phase = CAPTURE_ENDED;
		return;
	}
	if (!frame->elements_left) {
		state->depth--;
		return;
	}
	const struct capture_step *parent = capture_step_at(frame->parent);
	frame->elements_left--;
	frame->element += parent->element_size;
	frame->next_step = frame->first_step;
	if (parent->flags & CAPTURE_STEP_HAS_TOTAL) {
		__u64 total = 0;
		state->total = capture_read(context, frame->element + parent->total_at, &total, 4)
				       ? total
				       : 0;
	}
}

CAPTURE_INLINE void capture_take_step(struct capture_state *state, __u8 *batch, void *context)
{
	struct capture_frame *frame = &state->frames[state->depth & 3];
	if (state->budget <= 0) {
		state->phase = CAPTURE_ENDED;
	} else if (frame->next_step == frame->end_step) {
		capture_next_element(state, context, frame);
	} else {
		__u32 index = frame->next_step++;
		const struct capture_step *step = capture_step_at(index);
		if (!state->depth && !capture_is_due(state, step))
			return;
		if (step->kind == CAPTURE_DESCRIPTOR)
			capture_descriptor(state, batch, context, step);
		else
			capture_follow(state, context, step, index);
	}
}

/* Read anew, so that the verifier checks each part of a move once, and not for each way to it. */
CAPTURE_INLINE __u32 capture_phase_of(const struct capture_state *state)
{
	return *(const volatile __u32 *)&state->phase;
}

/* `batch` has room for CAPTURE_BATCH_BYTES, and for a piece more to satisfy BPF's verifier. */
CAPTURE_INLINE enum capture_progress capture_advance(struct capture_state *state, __u8 *batch,
						     void *context)
{
	if (state->used > CAPTURE_FULL_BYTES || state->count >= CAPTURE_BATCH_COUNT)
		return CAPTURE_BATCH_FULL;
	if (state->phase == CAPTURE_CHOOSING)
		capture_choose(state);
	if (capture_phase_of(state) == CAPTURE_STEPPING)
		capture_take_step(state, batch, context);
	if (capture_phase_of(state) - CAPTURE_IN_BYTES <= CAPTURE_IN_ARGV_STRING - CAPTURE_IN_BYTES)
		capture_copy(state, batch, context);
	state->budget -= CAPTURE_MOVE_COST;
	if (capture_phase_of(state) == CAPTURE_STEPPING && !state->depth &&
	    state->frames[0].next_step == state->frames[0].end_step)
		state->phase = CAPTURE_ENDED;
	return state->phase == CAPTURE_ENDED ? CAPTURE_DONE : CAPTURE_GOES_ON;
}
