#include "timeline/brief_calls.h"

#include "base/hash.h"
#include "timeline/plain_calls.h"

#include <glib.h>

enum { SLOT_BITS = 10, COLD_BITS = 5 };

struct abridgement {
	struct branch *kept;
	struct brief_count *listed;
	/* Calls that have been taken out since the last branch was kept. */
	uint32_t omitted;
	/* The first branch of the current run, and by a hash of their targets, jumps that were
	 * kept. */
	const struct branch *run, *cold_jumps[1 << COLD_BITS];
	/* Counts that are not listed yet, by a hash of the function, and the slots that hold any.
	 */
	struct brief_count slots[1 << SLOT_BITS];
	uint16_t used[1 << SLOT_BITS];
	size_t used_count;
};

static inline size_t hash(const struct function *function, unsigned bits)
{
	return hash_slot((uintptr_t)function, bits);
}

/* False if the function is not one whose calls may be brief. */
static bool claim_slot(struct abridgement *out, struct brief_count *slot,
		       const struct function *function)
{
	if (!function_is_ordinary(function, FUNCTION_PLAIN))
		return false;
	if (slot->function)
		*out->listed++ = *slot;
	else
		out->used[out->used_count++] = (uint16_t)(slot - out->slots);
	*slot = (struct brief_count){ function };
	return true;
}

static inline bool count_call(struct abridgement *out, const struct function *function)
{
	struct brief_count *slot = &out->slots[hash(function, SLOT_BITS)];
	if (G_UNLIKELY(slot->function != function || !function) && !claim_slot(out, slot, function))
		return false;
	slot->calls++;
	out->omitted++;
	return true;
}

static void list_counts(struct abridgement *out)
{
	while (out->used_count) {
		struct brief_count *slot = &out->slots[out->used[--out->used_count]];
		*out->listed++ = *slot;
		slot->function = NULL;
	}
}

static inline void keep(struct abridgement *out, const struct branch *branch)
{
	*out->kept = *branch;
	out->kept->omitted_calls = out->omitted;
	out->omitted = 0;
	out->kept++;
}

/* The first jump into each cold part is kept, since it tells whose part that is. */
static bool is_news(struct abridgement *out, const struct branch *jump)
{
	const struct function *target = jump->to_owner;
	if (!target || target->role != FUNCTION_FRAGMENT)
		return false;
	const struct branch **last = &out->cold_jumps[hash(target, COLD_BITS)];
	if (*last && *last >= out->run && (*last)->to_owner == target &&
	    (*last)->from_owner == jump->from_owner)
		return false;
	*last = jump;
	return true;
}

/* The calls and tail calls that have not returned: mere pointers, since each store here shows. */
struct pending {
	struct branch **calls;
	size_t depth;
};

/* This and take_jump() need a pending call, and return false if the branch must be kept. */
static inline bool take_return(struct abridgement *out, struct pending *pending,
			       const struct branch *branch)
{
	size_t frame = pending->depth - 1;
	const struct branch *last = pending->calls[frame];
	if (G_LIKELY(last->kind == BRANCH_CALL && last->to_owner == branch->from_owner &&
		     last->from + last->size == branch->to &&
		     count_call(out, branch->from_owner))) {
		pending->depth--;
		return true;
	}
	while (frame && pending->calls[frame]->kind == BRANCH_JUMP)
		frame--;
	const struct branch *call = pending->calls[frame];
	const struct pending_call top = { last, last->to_owner, call->from + call->size };
	if (!pending_call_ends_at(&top, branch) || !count_call(out, top.function))
		return false;
	while (--pending->depth > frame)
		count_call(out, pending->calls[pending->depth - 1]->to_owner);
	return true;
}

static inline bool take_jump(struct abridgement *out, struct pending *pending, struct branch *jump)
{
	struct branch *last = pending->calls[pending->depth - 1];
	const struct pending_call top = { last, last->to_owner };
	if (pending_call_passes_stub(&top, jump))
		last->to_owner = jump->to_owner;
	else if (pending_call_tail_calls(&top, jump))
		pending->calls[pending->depth++] = jump;
	else
		return pending_call_stays(&top, jump) && !is_news(out, jump);
	return true;
}

/*
 * Takes the call at `branch` and what follows it, up to a tick or a branch that must be kept.
 * Inlined, its loop would run out of registers.
 */
__attribute__((noinline)) static struct branch *
take_calls(struct abridgement *out, struct branch *branch, const struct branch *end)
{
	struct branch *calls[MAX_PENDING_CALLS];
	struct pending pending = { calls };
	for (uint64_t time = branch->time; branch < end && branch->time == time; branch++) {
		if (branch->kind == BRANCH_RETURN) {
			if (G_UNLIKELY(!pending.depth || !take_return(out, &pending, branch)))
				break;
			continue;
		}
		if (G_UNLIKELY(pending.depth == MAX_PENDING_CALLS))
			break;
		if (G_LIKELY(branch_calls_entry(branch))) {
			function_prefetch_role(branch->to_owner);
			calls[pending.depth++] = branch;
		} else if (!pending.depth || !take_jump(out, &pending, branch)) {
			break;
		}
	}
	for (size_t i = 0; i < pending.depth; i++)
		keep(out, calls[i]);
	return branch;
}

/* The first call after each tick is kept, since it carries the new time. */
static struct branch *take_run(struct abridgement *out, struct branch *branch,
			       const struct branch *end)
{
	const struct brief_count *first = out->listed;
	uint64_t seen_time = UINT64_MAX;
	out->run = branch;
	while (branch < end && branch->kind <= BRANCH_JUMP) {
		if (branch_calls_entry(branch) && branch->time == seen_time) {
			branch = take_calls(out, branch, end);
			continue;
		}
		if (branch_calls_entry(branch))
			seen_time = branch->time;
		keep(out, branch++);
	}
	list_counts(out);
	if (out->listed > first)
		keep(out, &(struct branch){ .kind = BRANCH_BRIEF_CALLS,
					    .time = branch[-1].time,
					    .from_owner = first,
					    .to_owner = out->listed });
	return branch;
}

void brief_calls_abridge(struct branch_batch *whole, struct branch_batch *ret,
			 struct brief_calls *list)
{
	ret->count = 0;
	if (!whole->count)
		return;
	branch_batch_reserve(ret, 2 * whole->count);
	if (list->capacity < whole->count) {
		list->capacity = 2 * whole->count;
		g_free(list->counts);
		list->counts = g_new(struct brief_count, list->capacity);
	}
	struct abridgement out = { ret->branches, list->counts };
	const struct branch *end = whole->branches + whole->count;
	for (struct branch *branch = whole->branches; branch < end;) {
		branch = take_run(&out, branch, end);
		if (branch < end)
			*out.kept++ = *branch++;
	}
	ret->count = (size_t)(out.kept - ret->branches);
}

void brief_calls_deinit(struct brief_calls *list)
{
	g_free(list->counts);
}
