#include "timeline/brief_calls.h"

#include <glib.h>

enum { MAX_PENDING = 64 };

/* A call or tail call that has not returned yet, and the function that it has reached by now. */
struct pending_call {
	const struct branch *call;
	const struct function *function;
	/* The end of the list at `call`. */
	const struct function **listed;
	uint64_t return_address;
};

struct abridgement {
	struct branch *kept;
	const struct function **listed;
	/* The listed calls before this are in some kept branch's `omitted_calls`. */
	const struct function **accounted;
};

static inline struct branch *keep(struct abridgement *out, const struct branch *branch,
				  const struct function **listed)
{
	*out->kept = *branch;
	out->kept->omitted_calls = (uint32_t)(listed - out->accounted);
	out->accounted = listed;
	return out->kept++;
}

static inline bool is_ordinary(const struct function *function, enum function_role role)
{
	return function && function->role == role && function->stack_use == STACK_ORDINARY;
}

/* Whether the branch leaves a function that was entered at its start. */
static inline bool leaves(const struct pending_call *top, const struct branch *branch)
{
	return top->function == branch->from_owner && top->call->flags & BRANCH_TO_ENTRY;
}

static inline bool returns_from(const struct pending_call *top, const struct branch *branch)
{
	return top->return_address == branch->to && leaves(top, branch) &&
	       is_ordinary(top->function, FUNCTION_PLAIN);
}

static inline bool is_tail_call(const struct pending_call *top, const struct branch *branch)
{
	return branch->kind == BRANCH_JUMP && branch->flags & BRANCH_TO_ENTRY &&
	       leaves(top, branch) && is_ordinary(top->function, FUNCTION_PLAIN) &&
	       (is_ordinary(branch->to_owner, FUNCTION_PLAIN) ||
		is_ordinary(branch->to_owner, FUNCTION_STUB));
}

/* Not where a function tail-calls itself through the stub, which would then look like a loop. */
static inline bool passes_stub(const struct pending_call *top, const struct branch *branch)
{
	return branch->kind == BRANCH_JUMP && branch->flags & BRANCH_TO_ENTRY &&
	       leaves(top, branch) && is_ordinary(top->function, FUNCTION_STUB) &&
	       is_ordinary(branch->to_owner, FUNCTION_PLAIN) &&
	       (top->call->kind == BRANCH_CALL || top->call->from_owner != branch->to_owner);
}

/* Takes the call at `branch` and what follows it, up to a tick or a branch that must be kept. */
static inline const struct branch *take_calls(struct abridgement *out, const struct branch *branch,
					      const struct branch *end)
{
	struct pending_call pending[MAX_PENDING], *next = pending;
	for (uint64_t time = branch->time; branch < end && branch->time == time; branch++) {
		if (branch->kind == BRANCH_CALL && next < pending + MAX_PENDING) {
			__builtin_prefetch(branch->to_owner);
			*next++ = (struct pending_call){ branch, branch->to_owner, out->listed,
							 branch->from + branch->size };
		} else if (next > pending && branch->kind == BRANCH_RETURN &&
			   returns_from(next - 1, branch)) {
			do
				*out->listed++ = (--next)->function;
			while (next->call->kind == BRANCH_JUMP);
		} else if (next > pending && passes_stub(next - 1, branch)) {
			next[-1].function = branch->to_owner;
		} else if (next > pending && next < pending + MAX_PENDING &&
			   is_tail_call(next - 1, branch)) {
			*next = (struct pending_call){ branch, branch->to_owner, out->listed,
						       next[-1].return_address };
			next++;
		} else {
			break;
		}
	}
	for (const struct pending_call *open = pending; open < next; open++)
		keep(out, open->call, open->listed)->to_owner = open->function;
	return branch;
}

/* The first call after each tick is kept, since it carries the new time. */
static const struct branch *take_run(struct abridgement *out, const struct branch *branch,
				     const struct branch *end)
{
	const struct function **first = out->listed;
	uint64_t seen_time = UINT64_MAX;
	while (branch < end && branch->kind <= BRANCH_JUMP) {
		if (branch->kind == BRANCH_CALL && branch->time == seen_time) {
			branch = take_calls(out, branch, end);
			continue;
		}
		if (branch->kind == BRANCH_CALL && branch->flags & BRANCH_TO_ENTRY)
			seen_time = branch->time;
		keep(out, branch++, out->listed);
	}
	if (out->listed > first)
		keep(out,
		     &(struct branch){ .kind = BRANCH_BRIEF_CALLS,
				       .time = branch[-1].time,
				       .from_owner = first,
				       .to_owner = out->listed },
		     out->listed);
	return branch;
}

void brief_calls_abridge(const struct branch_batch *whole, struct branch_batch *ret,
			 struct brief_calls *list)
{
	ret->count = 0;
	if (!whole->count)
		return;
	branch_batch_reserve(ret, 2 * whole->count);
	if (list->capacity < whole->count) {
		list->capacity = 2 * whole->count;
		list->functions = g_renew(const struct function *, list->functions, list->capacity);
	}
	struct abridgement out = { ret->branches, list->functions, list->functions };
	const struct branch *end = whole->branches + whole->count;
	for (const struct branch *branch = whole->branches; branch < end;) {
		branch = take_run(&out, branch, end);
		if (branch < end)
			*out.kept++ = *branch++;
	}
	ret->count = (size_t)(out.kept - ret->branches);
}

void brief_calls_deinit(struct brief_calls *list)
{
	g_free(list->functions);
}
