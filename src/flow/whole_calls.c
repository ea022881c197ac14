#include "flow/whole_calls.h"

/* Whether a jump leads to a function that has held the frame before; see flow/tail_calls.h. */
static bool is_loop(const struct pending_call *top, const struct branch *branch)
{
	while (top->function != branch->to_owner && pending_call_is_tail(top))
		top--;
	return top->function == branch->to_owner;
}

struct listing {
	struct whole_call *calls;
	uint32_t count, depth;
	struct open_calls *open;
};

static inline void begin_call(struct listing *list, const struct branch *branch,
			      uint64_t return_address)
{
	list->calls[list->count] =
		(struct whole_call){ branch->to_owner, branch->time, .depth = list->depth };
	list->open->calls[list->depth] =
		(struct pending_call){ branch, branch->to_owner, return_address };
	list->open->entries[list->depth++] = list->count++;
}

/* For anything but a call. False if the branch needs the stack. */
static inline bool take_inside(struct listing *list, const struct branch *branch)
{
	struct open_calls *open = list->open;
	struct pending_call *top = &open->calls[list->depth - 1];
	if (branch->kind == BRANCH_RETURN && pending_call_ends_at(top, branch) &&
	    function_is_ordinary(top->function, FUNCTION_PLAIN)) {
		do
			list->calls[open->entries[--list->depth]].end_time = branch->time;
		while (pending_call_is_tail(&open->calls[list->depth]));
		return true;
	}
	if (pending_call_stays(top, branch))
		return true;
	if (is_loop(top, branch))
		return false;
	if (pending_call_passes_stub(top, branch)) {
		top->function = branch->to_owner;
		list->calls[open->entries[list->depth - 1]].function = top->function;
		return true;
	}
	if (!pending_call_tail_calls(top, branch))
		return false;
	begin_call(list, branch, top->return_address);
	return true;
}

const struct branch *whole_calls_list(struct flow_batch *batch, const struct branch *branch,
				      const struct branch *end, struct open_calls *ret)
{
	flow_batch_reserve_whole_calls(batch, (size_t)(end - branch));
	struct listing list = { batch->whole_calls, (uint32_t)batch->whole_count, .open = ret };
	for (; branch < end && list.depth < MAX_PENDING_CALLS; branch++) {
		if (branch_calls_entry(branch))
			begin_call(&list, branch, branch->from + branch->size);
		else if (!list.depth || !take_inside(&list, branch))
			break;
	}
	batch->whole_count = list.count;
	ret->count = list.depth;
	return branch;
}
