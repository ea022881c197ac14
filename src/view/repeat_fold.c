#include "view/repeat_fold.h"

#include "symbols/source_place.h"
#include "syscalls/describe.h"
#include "view/fold_events.h"

/* The most events that the repeated sequence may hold, after its own repeats are folded. */
enum { MAX_ROUND_EVENTS = 48, MAX_ROUND_SIBLINGS = 6, HELD_EVENTS = 4 * MAX_ROUND_EVENTS };
/* Live, a loop without syscalls is shown in part after this many urgent batches. */
enum { MAX_URGENT_BATCHES = 20 };

/* An outlier is this many times slower or faster than the run's mean, and this far from it. */
enum { OUTLIER_FACTOR = 10, OUTLIER_NANOSECONDS = 50000, OUTLIER_INSTRUCTIONS = 1000 };

struct repeat_fold {
	const struct timeline_facts *facts;
	bool breaks_at_outliers;
	/* Folded events that later ones may yet repeat. */
	struct flow_batch held;
	unsigned urgent_batches; /* since everything was last released */
	GString *words[2];
};

struct repeat_fold *repeat_fold_create(const struct timeline_facts *facts, bool breaks_at_outliers)
{
	struct repeat_fold *fold = g_new(struct repeat_fold, 1);
	*fold = (struct repeat_fold){ .facts = facts,
				      .breaks_at_outliers = breaks_at_outliers,
				      .words = { g_string_new(NULL), g_string_new(NULL) } };
	return fold;
}

void repeat_fold_destroy(struct repeat_fold *fold)
{
	if (!fold)
		return;
	flow_batch_deinit(&fold->held);
	g_string_free(fold->words[0], true);
	g_string_free(fold->words[1], true);
	g_free(fold);
}

static bool is_whole(const struct syscall_record *syscall)
{
	return syscall && syscall->call.has_args && syscall->call.has_result &&
	       !syscall->is_blocked && !syscall->is_resumed && !syscall_record_is_partial(syscall);
}

/* A held syscall keeps in `branch_detail` whether it is whole, which is asked again and again. */
static inline bool may_repeat(const struct flow_event *event)
{
	if (event->type == FLOW_SYSCALL)
		return event->branch_detail;
	return event->type <= FLOW_RETURN || event->type == FOLD_REPEAT || event->type == FOLD_PATH;
}

static const GString *describe(const struct syscall_call *call, GString *words)
{
	syscall_append_args(call, g_string_truncate(words, 0));
	return words;
}

static bool have_same_args(struct repeat_fold *fold, const struct syscall_call *a,
			   const struct syscall_call *b)
{
	return syscall_is_identical(a, b) ||
	       g_string_equal(describe(a, fold->words[0]), describe(b, fold->words[1]));
}

static inline bool are_alike_syscalls(const struct syscall_record *a,
				      const struct syscall_record *b)
{
	return a->call.nr == b->call.nr && a->call.abi == b->call.abi &&
	       a->call.result == b->call.result && a->stack.is_cut == b->stack.is_cut;
}

/* A quick test, which most fail. */
static inline bool may_be_alike(const struct flow_event *a, const struct flow_event *b)
{
	return a->function == b->function && a->type == b->type &&
	       (a->type != FLOW_SYSCALL || (a->from == b->from && may_repeat(a) &&
					    a->syscall->call.nr == b->syscall->call.nr));
}

/* The same but perhaps for the arguments of a syscall. */
static inline bool are_alike(const struct flow_event *a, const struct flow_event *b)
{
	if (a->type != b->type || a->function != b->function || a->depth != b->depth ||
	    a->thread != b->thread || a->kind != b->kind || a->is_uncertain != b->is_uncertain)
		return false;
	if (G_UNLIKELY(a->has_values || b->has_values) &&
	    !call_values_equal(flow_event_values(a), flow_event_values(b)))
		return false;
	switch (a->type) {
	case FLOW_CALL:
		return (a->function || a->to == b->to) &&
		       (a->site == b->site ||
			(a->site && b->site && a->site->line == b->site->line &&
			 a->site->file == b->site->file));
	case FLOW_SYSCALL:
		return a->from == b->from && may_repeat(a) &&
		       are_alike_syscalls(a->syscall, b->syscall);
	case FOLD_REPEAT:
		return a->from == b->from && a->to == b->to;
	case FOLD_PATH:
		return a->cause == b->cause;
	default:
		return true;
	}
}

static inline bool are_same_round(struct repeat_fold *fold, const struct flow_event *a,
				  const struct flow_event *b, size_t size)
{
	/* Comparing the arguments of syscalls is slow, so all else comes first. */
	for (size_t i = 0; i < size; i++) {
		if (!are_alike(&a[i], &b[i]))
			return false;
	}
	for (size_t i = 0; i < size; i++) {
		if (a[i].type == FLOW_SYSCALL &&
		    !have_same_args(fold, &a[i].syscall->call, &b[i].syscall->call))
			return false;
	}
	return true;
}

/* FLOW_NO_DURATION if any part of it is not known. */
static inline uint64_t time_round(const struct repeat_fold *fold, const struct flow_event *repeat,
				  const struct flow_event *round)
{
	bool counts_syscalls =
		repeat->kind == REPEAT_OF_SYSCALLS || !fold->facts->counts_instructions;
	uint64_t sum = 0;
	/* Backwards, since an inner repeat stands for the events before it. */
	for (size_t left = repeat->to; left;) {
		const struct flow_event *event = &round[--left];
		uint64_t took = event->duration;
		if (event->type == FOLD_REPEAT)
			left -= event->to;
		bool is_syscall = event->type == FLOW_SYSCALL ||
				  (event->type == FOLD_REPEAT && event->kind == REPEAT_OF_SYSCALLS);
		if (event->depth != repeat->depth || event->type == FLOW_CALL ||
		    event->type == FOLD_PATH || (is_syscall && !counts_syscalls))
			continue;
		if (took == FLOW_NO_DURATION || (event->type == FLOW_SYSCALL &&
						 !syscall_record_duration(event->syscall, &took)))
			return FLOW_NO_DURATION;
		sum += took;
	}
	return sum;
}

static inline bool is_outlier(const struct repeat_fold *fold, const struct flow_event *repeat,
			      uint64_t took)
{
	uint64_t distance = fold->facts->counts_instructions && repeat->kind == REPEAT_OF_FRAMES
				    ? OUTLIER_INSTRUCTIONS
				    : OUTLIER_NANOSECONDS;
	if (MAX(took, repeat->overhead) < distance || !fold->breaks_at_outliers || !repeat->from ||
	    took == FLOW_NO_DURATION || repeat->duration == FLOW_NO_DURATION)
		return false;
	uint64_t mean = repeat->duration / repeat->from;
	uint64_t longer = MAX(took, mean);
	uint64_t shorter = MIN(took, mean);
	return longer - shorter >= distance && longer / OUTLIER_FACTOR > shorter;
}

/* Counts a round and its time, unless it is an outlier. */
static bool add_round(const struct repeat_fold *fold, struct flow_event *repeat,
		      const struct flow_event *round)
{
	uint64_t took = time_round(fold, repeat, round);
	if (is_outlier(fold, repeat, took))
		return false;
	repeat->from++;
	repeat->time = round[repeat->to - 1].time;
	repeat->overhead = MAX(repeat->overhead, took);
	repeat->duration =
		repeat->overhead == FLOW_NO_DURATION ? FLOW_NO_DURATION : repeat->duration + took;
	return true;
}

/* Whether the last `size` events repeat those before. Unless an outlier, they are taken away. */
static inline bool fold_round(struct repeat_fold *fold, size_t size, uint8_t siblings, uint8_t kind)
{
	struct flow_batch *held = &fold->held;
	size_t start = held->count - size;
	struct flow_event *round = &held->events[start];
	if (start > size && round[-1].type == FOLD_REPEAT && round[-1].to == size &&
	    are_same_round(fold, round - 1 - size, round, size)) {
		if (add_round(fold, &round[-1], round))
			held->count = start;
		return true;
	}
	if (start < size || !may_be_alike(&round[-1], &round[size - 1]) ||
	    !are_same_round(fold, round - size, round, size))
		return false;
	struct flow_event repeat = { .type = FOLD_REPEAT,
				     .thread = round->thread,
				     .to = size,
				     .depth = round->depth,
				     .kind = kind,
				     .branch_detail = siblings };
	add_round(fold, &repeat, round - size);
	if (!add_round(fold, &repeat, round))
		return true;
	*round = repeat;
	held->count = start + 1;
	return true;
}

static inline bool may_join_round(const struct flow_event *event, const struct flow_event *last)
{
	return event->depth >= last->depth && event->thread == last->thread && may_repeat(event);
}

/*
 * The last held event completes a sibling. Tries ever longer rounds that end with it. A return
 * keeps in `serial` how far back its call is, or 0 if their frame cannot be part of a round.
 */
static void fold_last(struct repeat_fold *fold)
{
	struct flow_event *end = fold->held.events + fold->held.count;
	struct flow_event *last = end - 1;
	size_t limit = MIN(fold->held.count, MAX_ROUND_EVENTS);
	size_t least_size = 0;
	uint8_t siblings = 0;
	uint8_t kind = REPEAT_OF_SYSCALLS;
	last->serial = 0;
	for (size_t size = 1; size <= limit; size++) {
		const struct flow_event *event = end - size;
		if (siblings == MAX_ROUND_SIBLINGS && event->type != FOLD_PATH)
			return;
		if (!may_join_round(event, last))
			return;
		if (event->type == FLOW_RETURN && event->depth == last->depth)
			kind = REPEAT_OF_FRAMES;
		if (event->type == FLOW_RETURN && event != last) {
			size += event->serial;
			if (!event->serial || size > limit)
				return;
			event = end - size;
		}
		if (event->depth > last->depth || event->type == FLOW_RETURN)
			continue;
		if (event->type == FOLD_REPEAT) {
			least_size = MAX(least_size, size + event->to);
			continue;
		}
		last->serial = last->serial ?: (uint32_t)size - 1;
		siblings += event->type != FOLD_PATH;
		if (size >= least_size && fold_round(fold, size, siblings, kind))
			return;
	}
}

/* How many events can be released. A call, its return and their repeat stay together. */
static size_t count_settled(const struct flow_batch *batch)
{
	size_t count = batch->count;
	while (count && may_repeat(&batch->events[count - 1]) &&
	       (batch->count - count < HELD_EVENTS || batch->events[count].type == FOLD_REPEAT ||
		(batch->events[count].type == FLOW_RETURN &&
		 batch->events[count - 1].type == FLOW_CALL)))
		count--;
	return count;
}

/* An urgent batch must show its syscalls. Calls after them may wait, while more keep coming. */
static size_t count_due(struct repeat_fold *fold, const struct flow_batch *batch, bool has_news)
{
	size_t count = count_settled(batch);
	if (!batch->is_urgent)
		return count;
	for (size_t i = count; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		if (event->type == FLOW_SYSCALL ||
		    (event->type == FOLD_REPEAT && i < count + event->to))
			count = i + 1;
	}
	if (has_news && count < batch->count && ++fold->urgent_batches < MAX_URGENT_BATCHES)
		return count;
	fold->urgent_batches = 0;
	return batch->count;
}

static void keep_details(struct flow_batch *batch, const struct flow_event *event)
{
	flow_batch_keep_values(batch, event);
	if (event->type == FLOW_SYSCALL)
		flow_batch_keep_syscall(batch, event->syscall);
}

void repeat_fold_apply(struct repeat_fold *fold, struct flow_batch *batch, bool has_news)
{
	struct flow_batch *held = &fold->held;
	for (size_t i = 0; i < held->count; i++)
		keep_details(batch, &held->events[i]);
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		struct flow_event *copy = flow_batch_add(held);
		*copy = *event;
		if (event->type == FLOW_SYSCALL)
			copy->branch_detail = is_whole(event->syscall);
		if (event->type == FLOW_RETURN || event->type == FLOW_SYSCALL)
			fold_last(fold);
	}
	flow_batch_swap_events(batch, held);
	flow_batch_clear(held);
	size_t settled = count_due(fold, batch, has_news);
	for (size_t i = settled; i < batch->count; i++) {
		*flow_batch_add(held) = batch->events[i];
		keep_details(held, &batch->events[i]);
	}
	batch->count = settled;
}
