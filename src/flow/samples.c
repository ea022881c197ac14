#include "flow/samples.h"

#include "base/hash.h"

/* Walks a sample from its root to its leaf. */
struct sample_walk {
	const uint64_t *words;
	uint32_t left;
	/* The leaf is about to run its instruction, rather than inside a syscall. */
	bool is_leaf_exact;
	/* Where the frame at hand was running, and the same for its caller; 0 at the root. */
	uint64_t address, return_address;
	/* An address inside the frame's function, and the same for its caller. */
	uint64_t inside, inside_caller;
};

static bool is_marker(uint64_t word)
{
	return word >= (uint64_t)PERF_CONTEXT_MAX;
}

static bool next_frame(struct sample_walk *walk)
{
	bool is_trampoline = false;
	for (; walk->left && is_marker(walk->words[walk->left - 1]); walk->left--)
		is_trampoline = true;
	if (!walk->left)
		return false;
	walk->return_address = walk->address;
	walk->address = walk->words[--walk->left];
	/* A call or a syscall may be its function's last instruction; an interrupt may come at its
	 * first. */
	bool was_interrupted = walk->left && is_marker(walk->words[walk->left - 1]);
	bool is_exact = walk->left ? was_interrupted || is_trampoline : walk->is_leaf_exact;
	walk->inside_caller = walk->inside;
	walk->inside = walk->address - !is_exact;
	return true;
}

/* Whether the frame at `depth` has the return address that the sample gives it. */
static bool has_same_caller(const struct call_stack *stack, uint32_t depth,
			    const struct sample_walk *walk)
{
	return depth < stack->depth && stack->frames[depth].return_address == walk->return_address;
}

/* Passes the outer frames that are in the same calls as before, and so need no look-up. */
static uint32_t skip_unchanged(const struct call_stack *stack, struct sample_walk *walk)
{
	uint32_t depth = 0;
	if (!stack->depth || stack->frames[0].return_address || !walk->left ||
	    is_marker(walk->words[walk->left - 1]))
		return 0;
	/* The leaf, and the frames beside a marker, are left to the walk. */
	const uint64_t *word = walk->words + walk->left;
	uint32_t limit = MIN(stack->depth, walk->left);
	while (depth + 2 < limit && word[-1] == stack->frames[depth + 1].return_address &&
	       !is_marker(word[-2])) {
		word--;
		depth++;
	}
	if (depth) {
		walk->left -= depth;
		walk->address = *word;
		walk->inside = *word - 1;
	}
	return depth;
}

static const struct function *find_function(const struct call_stack *stack,
					    const struct address_space *space, uint64_t address)
{
	struct sampled_function *known =
		&stack->output->sampled_functions[hash_slot(address, SAMPLED_FUNCTION_BITS)];
	if (known->address != address || known->space != space)
		*known = (struct sampled_function){ space, address,
						    address_space_function(space, address) };
	return known->function;
}

static void match(struct call_stack *stack, const struct stack_sample *sample, bool is_leaf_exact,
		  uint64_t time)
{
	struct sample_walk walk = { sample->words, sample->size, is_leaf_exact };
	const struct address_space *space = process_space(stack->thread->process);
	uint32_t depth = space == stack->sampled_space ? skip_unchanged(stack, &walk) : 0;
	for (; next_frame(&walk); depth++) {
		bool is_entered = walk.is_leaf_exact && !walk.left;
		bool may_stay = !is_entered && has_same_caller(stack, depth, &walk);
		/* A frame that is in the same call as before needs no symbol look-up. */
		if (may_stay && depth + 1 < stack->depth &&
		    stack->frames[depth + 1].return_address == walk.address &&
		    space == stack->sampled_space)
			continue;
		const struct function *function = find_function(stack, space, walk.inside);
		if (may_stay && function == stack->frames[depth].function &&
		    (function || walk.left))
			continue;

		if (depth < stack->depth)
			call_stack_close_inferred(stack, depth, time);
		const struct branch call = {
			.from = walk.return_address,
			.to = walk.address,
			.time = time,
			.from_owner = depth ? stack->frames[depth - 1].function : NULL,
			.to_owner = function,
		};
		struct frame *frame = call_stack_open(stack, &call, FRAME_INFERRED);
		call_stack_set_caller_address(stack, walk.inside_caller);
		struct flow_batch *batch = stack->output->batch;
		if (is_entered && sample->starts_call)
			batch->events[batch->count - 1].is_from_call = true;
		if (is_entered && address_space_function(space, walk.address - 1) != function)
			frame->enter_time = call_stack_clock(stack, &call);
	}
	if (depth < stack->depth)
		call_stack_close_inferred(stack, depth, time);
	stack->sampled_space = space;
	stack->sampled_address = walk.inside;
}

void call_stack_match_sample(struct call_stack *stack, const struct stack_sample *sample,
			     uint64_t time)
{
	match(stack, sample, false, time);
}

void call_stack_start_from_sample(struct call_stack *stack, const struct stack_sample *sample,
				  uint64_t time)
{
	match(stack, sample, true, time);
	call_stack_forget_resumption(stack);
	stack->is_stale = false;
	stack->is_rooted = true;
}
