#include "timeline/brief_scopes.h"

#include "base/hash.h"
#include "symbols/source_place.h"
#include "timeline/plain_calls.h"

enum { PASSAGE_BITS = 10 };
/* The `detail` of a crossing that stays. */
enum { IS_NEEDED = 1 };

/* A way from one scope to another, which ends the calls from `from` up to `common`. */
struct passage {
	const struct inline_scope *from, *to, *common;
	uint32_t times;
	bool is_in_use;
};

/* A real frame. The call stack takes it to be in `shown`, and it has been in `floor` ever since. */
struct level {
	struct pending_call pending;
	const struct inline_scope *scope, *shown, *floor;
	/* Of the crossings since then; `first` is NULL if there are none. */
	struct branch *first, *latest;
};

struct brief_scopes {
	/* The first is a frame whose call was not followed. A crossing makes its scope known. */
	struct level levels[MAX_PENDING_CALLS], *top;
	bool knows_outermost;
	/* No frame outside this one has had crossings since they were last shown. */
	struct level *changed;
	struct passage passages[1 << PASSAGE_BITS], *in_use[1 << PASSAGE_BITS];
	size_t in_use_count;
	GArray *counts;
	struct branch_batch out;
};

struct brief_scopes *brief_scopes_create(void)
{
	return g_new0(struct brief_scopes, 1);
}

void brief_scopes_destroy(struct brief_scopes *scopes)
{
	if (scopes)
		branch_batch_deinit(&scopes->out);
	g_free(scopes);
}

static void list_passage(struct brief_scopes *scopes, struct passage *passage)
{
	for (const struct inline_scope *scope = passage->from;
	     passage->times && scope != passage->common; scope = scope->call.scope) {
		const struct brief_count count = { scope->function, passage->times };
		g_array_append_val(scopes->counts, count);
	}
	passage->times = 0;
}

static inline struct passage *find_passage(struct brief_scopes *scopes,
					   const struct inline_scope *from,
					   const struct inline_scope *to)
{
	uint64_t hash = hash_mix((uintptr_t)from * 31 + (uintptr_t)to);
	struct passage *passage = &scopes->passages[hash >> (64 - PASSAGE_BITS)];
	if (G_UNLIKELY(passage->from != from || passage->to != to)) {
		list_passage(scopes, passage);
		passage->from = from;
		passage->to = to;
		passage->common = inline_scope_common(from, to);
	}
	if (G_UNLIKELY(!passage->is_in_use)) {
		passage->is_in_use = true;
		scopes->in_use[scopes->in_use_count++] = passage;
	}
	return passage;
}

/* Counts the scopes that are open inside the floor. */
static inline void end_scopes(struct brief_scopes *scopes, const struct level *level)
{
	if (level->scope != level->floor)
		find_passage(scopes, level->scope, level->floor)->times++;
}

static inline void cross(struct brief_scopes *scopes, struct level *top, struct branch *crossing)
{
	struct passage *passage = find_passage(scopes, top->scope, crossing->to_owner);
	const struct inline_scope *common = passage->common;
	if (G_UNLIKELY(top->floor && inline_scope_depth(common) < top->floor->depth)) {
		end_scopes(scopes, top);
		top->floor = common;
	} else {
		passage->times++;
	}
	top->scope = crossing->to_owner;
	top->first = top->first ? top->first : crossing;
	top->latest = crossing;
	scopes->changed = MIN(scopes->changed, top);
}

/* Keeps what takes each open frame down to its floor, and from there to its scope. */
static void show_scopes(struct brief_scopes *scopes)
{
	for (struct level *level = scopes->changed; level <= scopes->top; level++) {
		if (!level->first)
			continue;
		if (level->floor != level->shown) {
			level->first->to_owner = level->floor;
			level->first->detail = IS_NEEDED;
		}
		if (level->scope != level->floor) {
			level->latest->to_owner = level->scope;
			level->latest->detail = IS_NEEDED;
		}
		level->shown = level->floor = level->scope;
		level->first = NULL;
	}
	scopes->changed = scopes->levels + MAX_PENDING_CALLS;
}

static void forget_frames(struct brief_scopes *scopes)
{
	scopes->top = scopes->changed = scopes->levels;
	scopes->top->first = NULL;
	scopes->knows_outermost = false;
}

static inline bool enter(struct brief_scopes *scopes, const struct branch *call,
			 uint64_t return_address)
{
	if (scopes->top == &scopes->levels[MAX_PENDING_CALLS - 1])
		return false;
	struct level *top = ++scopes->top;
	top->pending = (struct pending_call){ call, call->to_owner, return_address };
	top->scope = top->shown = top->floor = NULL;
	top->first = NULL;
	return true;
}

/* False if only the call stack can tell what the branch does. */
static inline bool follow(struct brief_scopes *scopes, const struct branch *branch)
{
	struct pending_call *pending = &scopes->top->pending;
	if (branch_calls_entry(branch))
		return enter(scopes, branch, branch->from + branch->size);
	if (scopes->top == scopes->levels)
		return false;
	if (branch->kind == BRANCH_RETURN) {
		if (!pending_call_ends_at(pending, branch) ||
		    !function_is_ordinary(pending->function, FUNCTION_PLAIN))
			return false;
		/* The scopes around a tail call last as long as it does. */
		do
			end_scopes(scopes, scopes->top);
		while (pending_call_is_tail(&(scopes->top--)->pending));
		return true;
	}
	if (pending_call_passes_stub(pending, branch)) {
		pending->function = branch->to_owner;
		return true;
	}
	if (pending_call_tail_calls(pending, branch))
		return enter(scopes, branch, pending->return_address);
	return pending_call_stays(pending, branch);
}

/* Marks the crossings that are needed, and returns the end of the run. */
static struct branch *mark_run(struct brief_scopes *scopes, struct branch *branch,
			       const struct branch *end)
{
	uint64_t time = branch->time;
	/* The first call or change of scope after each tick stays, since it carries the new time.
	 */
	bool is_time_shown = false;
	forget_frames(scopes);
	for (; branch < end && branch->kind <= BRANCH_JUMP; branch++) {
		if (G_UNLIKELY(branch->time != time)) {
			show_scopes(scopes);
			time = branch->time;
			is_time_shown = false;
		}
		struct level *top = scopes->top;
		if (branch->kind != BRANCH_CROSSING) {
			is_time_shown |= branch_calls_entry(branch);
			if (G_UNLIKELY(!follow(scopes, branch))) {
				show_scopes(scopes);
				forget_frames(scopes);
			}
		} else if (G_UNLIKELY(!scopes->knows_outermost && top == scopes->levels)) {
			top->scope = top->shown = top->floor = branch->to_owner;
			scopes->knows_outermost = true;
			branch->detail = IS_NEEDED;
		} else if (branch->to_owner != top->scope) {
			cross(scopes, top, branch);
			if (G_UNLIKELY(!is_time_shown))
				show_scopes(scopes);
			is_time_shown = true;
		}
	}
	show_scopes(scopes);
	return branch;
}

static void list_passages(struct brief_scopes *scopes)
{
	while (scopes->in_use_count) {
		struct passage *passage = scopes->in_use[--scopes->in_use_count];
		list_passage(scopes, passage);
		passage->is_in_use = false;
	}
}

void brief_scopes_abridge(struct brief_scopes *scopes, struct branch_batch *batch, GArray *counts)
{
	scopes->counts = g_array_set_size(counts, 0);
	if (!batch->count)
		return;
	scopes->out.count = 0;
	branch_batch_reserve(&scopes->out, 2 * batch->count);
	struct branch *out = scopes->out.branches;
	const struct branch *end = batch->branches + batch->count;
	g_autoptr(GPtrArray) lists = g_ptr_array_new();
	for (struct branch *branch = batch->branches; branch < end;) {
		guint listed = counts->len;
		for (const struct branch *stop = mark_run(scopes, branch, end); branch < stop;
		     branch++) {
			*out = *branch;
			out += (branch->kind != BRANCH_CROSSING) | branch->detail;
		}
		list_passages(scopes);
		if (counts->len > listed) {
			g_ptr_array_add(lists, out);
			/* For now, the two addresses are indexes: the counts may still move. */
			*out++ = (struct branch){ .from = listed,
						  .to = counts->len,
						  .time = branch[-1].time,
						  .kind = BRANCH_BRIEF_CALLS };
		}
		if (branch < end)
			*out++ = *branch++;
	}
	for (guint i = 0; i < lists->len; i++) {
		struct branch *list = lists->pdata[i];
		list->from_owner = &g_array_index(counts, struct brief_count, list->from);
		list->to_owner = &g_array_index(counts, struct brief_count, list->to);
		list->from = list->to = 0;
	}
	const struct branch_batch whole = *batch;
	*batch = scopes->out;
	batch->count = (size_t)(out - batch->branches);
	scopes->out = whole;
}
