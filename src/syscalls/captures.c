#include "syscalls/captures.h"

#include "syscalls/capture_machine.h"

CAPTURE_INLINE int capture_read(void *context, __u64 address, void *ret, __u64 size)
{
	const struct capture_source *source = context;
	return source->read(source->context, address, ret, size, false) == size;
}

CAPTURE_INLINE long capture_read_string(void *context, __u64 address, void *ret, __u64 room)
{
	const struct capture_source *source = context;
	size_t size = source->read(source->context, address, ret, room, true);
	if (size && !((const uint8_t *)ret)[size - 1])
		return (long)size - 1;
	return size == room ? (long)size : -1;
}

CAPTURE_INLINE long capture_read_link(void *context, int fd, __u8 *batch, __u64 at)
{
	const struct capture_source *source = context;
	return source->read_link(source->context, fd, batch + at, CAPTURE_PIECE_BYTES);
}

bool captures_are_planned(const struct syscall_call *call, bool is_exit, bool wants_paths)
{
	if ((uint64_t)call->nr >= SYSCALL_NR_LIMIT)
		return false;
	const struct capture_choice *choice =
		&capture_choices[capture_first_choices[call->abi == SYSCALL_ABI_I386][call->nr]];
	for (;; choice++) {
		for (unsigned i = 0; i < choice->step_count; i++) {
			const struct capture_step *step = &capture_steps[choice->first_step + i];
			if ((step->when != CAPTURE_AT_ENTRY) == is_exit &&
			    (step->kind != CAPTURE_DESCRIPTOR || wants_paths))
				return true;
		}
		if (!choice->conditions[0].mask && !choice->conditions[1].mask)
			return false;
	}
}

void captures_begin(struct captures *captures, const struct syscall_call *call,
		    const struct capture_source *source)
{
	struct capture_state *state = &captures->state;
	bool is_i386 = call->abi == SYSCALL_ABI_I386;
	for (size_t i = 0; i < SYSCALL_MAX_ARGS; i++)
		state->args[i] = call->args[i];
	state->args[SYSCALL_MAX_ARGS] = (__u64)(is_i386 ? (int32_t)call->result : call->result);
	state->string_limit = source->string_limit;
	state->word_size = is_i386 ? 4 : 8;
	state->is_exit = call->has_result;
	state->wants_paths = source->read_link != NULL;
	state->unread_steps = 0;
	capture_begin(state, is_i386, (__u64)call->nr);
}

bool captures_take(struct captures *captures, const struct capture_source *source,
		   struct capture_batch *ret)
{
	struct capture_state *state = &captures->state;
	enum capture_progress progress = CAPTURE_GOES_ON;
	capture_next_batch(state);
	while (progress == CAPTURE_GOES_ON)
		progress = capture_advance(state, captures->bytes, (void *)source);
	*ret = (struct capture_batch){ captures->bytes, (uint16_t)state->used,
				       (uint8_t)state->count };
	return progress == CAPTURE_BATCH_FULL;
}
