#include "timeline/brief_calls.h"

#include "timeline/plain_calls.h"

#include <glib.h>

enum { PLACE_BITS = 11, COLD_BITS = 5 };

struct abridgement {
	struct branch *kept;
	/* The counts of the current run. */
	struct brief_count *first, *next;
	/* Calls that have been taken out since the last branch was kept. */
	uint32_t omitted;
	/* By a hash of the function: where after `first` its count may be. */
	uint16_t places[1 << PLACE_BITS];
	/* The first branch of the current run, and by a hash of their targets, jumps that were
	 * kept. */
	const struct branch *run, *cold_jumps[1 << COLD_BITS];
};

static inline size_t hash(const struct function *function, unsigned bits)
{
	return (uintptr_t)function * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* False if the function is not one whose calls may be brief. */
static inline bool count_call(struct abridgement *out, const struct function *function)
{
	uint16_t *place = &out->places[hash(function, PLACE_BITS)];
	struct brief_count *count = out->first + *place;
	if (G_UNLIKELY(count >= out->next || count->function != function)) {
		if (!function_is_ordinary(function, FUNCTION_PLAIN))
			return false;
		count = out->next++;
		*count = (struct brief_count){ function };
		*place = (uint16_t)(count - out->first);
	}
	count->calls++;
	out->omitted++;
	return true;
}

static inline struct branch *keep(struct abridgement *out, const struct branch *branch)
{
	*out->kept = *branch;
	out->kept->omitted_calls = out->omitted;
	out->omitted = 0;
	return out->kept++;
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

/* Takes the call at `branch` and what follows it, up to a tick or a branch that must be kept. */
static inline const struct branch *take_calls(struct abridgement *out, const struct branch *branch,
					      const struct branch *end)
{
	struct pending_call pending[MAX_PENDING_CALLS], *next = pending;
	const struct pending_call *limit = pending + MAX_PENDING_CALLS;
	for (uint64_t time = branch->time; branch < end && branch->time == time; branch++) {
		if (branch_calls_entry(branch) && next < limit) {
			__builtin_prefetch(&((const struct function *)branch->to_owner)->role);
			*next++ = (struct pending_call){ branch, branch->to_owner,
							 branch->from + branch->size };
			continue;
		}
		if (next == pending)
			break;
		if (branch->kind == BRANCH_RETURN) {
			if (!pending_call_ends_at(next - 1, branch) ||
			    !count_call(out, next[-1].function))
				break;
			while (pending_call_is_tail(--next))
				count_call(out, next[-1].function);
		} else if (pending_call_passes_stub(next - 1, branch)) {
			next[-1].function = branch->to_owner;
		} else if (next < limit && pending_call_tail_calls(next - 1, branch)) {
			*next = (struct pending_call){ branch, branch->to_owner,
						       next[-1].return_address };
			next++;
		} else if (!pending_call_stays(next - 1, branch) || is_news(out, branch)) {
			break;
		}
	}
	for (const struct pending_call *open = pending; open < next; open++)
		keep(out, open->call)->to_owner = open->function;
	return branch;
}

/* The first call after each tick is kept, since it carries the new time. */
static const struct branch *take_run(struct abridgement *out, const struct branch *branch,
				     const struct branch *end)
{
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
	if (out->next > out->first)
		keep(out, &(struct branch){ .kind = BRANCH_BRIEF_CALLS,
					    .time = branch[-1].time,
					    .from_owner = out->first,
					    .to_owner = out->next });
	out->first = out->next;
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
		g_free(list->counts);
		list->counts = g_new(struct brief_count, list->capacity);
	}
	struct abridgement out = { ret->branches, list->counts, list->counts };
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
	g_free(list->counts);
}
