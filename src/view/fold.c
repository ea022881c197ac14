#include "view/fold.h"

#include "symbols/source_place.h"
#include "syscalls/describe.h"
#include "view/loader_fold.h"

/* The most events that the repeated sequence may hold, after its own repeats are folded. */
enum { MAX_ROUND_EVENTS = 48, MAX_ROUND_SIBLINGS = 6, HELD_EVENTS = 4 * MAX_ROUND_EVENTS };
/* Live, a loop without syscalls is shown in part after this many urgent batches. */
enum { MAX_URGENT_BATCHES = 20 };

struct fold {
	const struct timeline_facts *facts;
	struct loader_fold *loader;
	/* Folded events that later ones may yet repeat. */
	struct flow_batch held;
	unsigned urgent_batches; /* since everything was last released */
	GString *words[2];
};

struct fold *fold_create(const struct flow_filter *filter, const struct timeline_facts *facts)
{
	struct fold *fold = g_new(struct fold, 1);
	*fold = (struct fold){ .facts = facts,
			       .loader = loader_fold_create(filter),
			       .words = { g_string_new(NULL), g_string_new(NULL) } };
	return fold;
}

void fold_destroy(struct fold *fold)
{
	if (!fold)
		return;
	loader_fold_destroy(fold->loader);
	flow_batch_deinit(&fold->held);
	g_string_free(fold->words[0], true);
	g_string_free(fold->words[1], true);
	g_free(fold);
}

static inline bool may_repeat(const struct flow_event *event)
{
	if (event->type != FLOW_SYSCALL)
		return event->type <= FLOW_RETURN || event->type == FOLD_REPEAT;
	const struct syscall_record *syscall = event->syscall;
	return syscall && syscall->call.has_args && syscall->call.has_result &&
	       !syscall->is_blocked && !syscall->is_resumed;
}

static const GString *describe(const struct syscall_call *call, GString *words)
{
	syscall_append_args(call, g_string_truncate(words, 0));
	return words;
}

static bool are_same_syscall(struct fold *fold, const struct syscall_record *a,
			     const struct syscall_record *b)
{
	return a->call.nr == b->call.nr && a->call.abi == b->call.abi &&
	       a->call.result == b->call.result && a->stack.is_cut == b->stack.is_cut &&
	       g_string_equal(describe(&a->call, fold->words[0]),
			      describe(&b->call, fold->words[1]));
}

static inline bool are_same(struct fold *fold, const struct flow_event *a,
			    const struct flow_event *b)
{
	if (a->type != b->type || a->function != b->function || a->depth != b->depth ||
	    a->thread != b->thread || a->kind != b->kind || a->is_uncertain != b->is_uncertain)
		return false;
	switch (a->type) {
	case FLOW_CALL:
		return (a->function || a->to == b->to) &&
		       (a->site == b->site ||
			(a->site && b->site && a->site->line == b->site->line &&
			 a->site->file == b->site->file));
	case FLOW_SYSCALL:
		return may_repeat(a) && are_same_syscall(fold, a->syscall, b->syscall);
	case FOLD_REPEAT:
		return a->from == b->from && a->to == b->to;
	default:
		return true;
	}
}

static inline bool are_same_round(struct fold *fold, const struct flow_event *a,
				  const struct flow_event *b, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (!are_same(fold, &a[i], &b[i]))
			return false;
	}
	return true;
}

/* Counts a round, and its time. */
static void add_round(const struct fold *fold, struct flow_event *repeat,
		      const struct flow_event *round)
{
	repeat->from++;
	repeat->time = round[repeat->to - 1].time;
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
		    (is_syscall && !counts_syscalls))
			continue;
		if (took == FLOW_NO_DURATION || (event->type == FLOW_SYSCALL &&
						 !syscall_record_duration(event->syscall, &took)))
			repeat->duration = FLOW_NO_DURATION;
		sum += took;
	}
	if (repeat->duration != FLOW_NO_DURATION)
		repeat->duration += sum;
}

/* Takes the last `size` events away if they repeat those before them. */
static inline bool fold_round(struct fold *fold, size_t size, uint8_t siblings, uint8_t kind)
{
	struct flow_batch *held = &fold->held;
	size_t start = held->count - size;
	struct flow_event *round = &held->events[start];
	if (start > size && round[-1].type == FOLD_REPEAT && round[-1].to == size &&
	    are_same_round(fold, round - 1 - size, round, size)) {
		add_round(fold, &round[-1], round);
		held->count = start;
		return true;
	}
	if (start < size || !are_same_round(fold, round - size, round, size))
		return false;
	struct flow_event repeat = { .type = FOLD_REPEAT,
				     .thread = round->thread,
				     .to = size,
				     .depth = round->depth,
				     .kind = kind,
				     .branch_detail = siblings };
	add_round(fold, &repeat, round - size);
	add_round(fold, &repeat, round);
	*round = repeat;
	held->count = start + 1;
	return true;
}

/* The last held event completes a sibling. Tries ever longer rounds that end with it. */
static void fold_last(struct fold *fold)
{
	const struct flow_event *end = fold->held.events + fold->held.count;
	const struct flow_event *last = end - 1;
	size_t limit = MIN(fold->held.count, MAX_ROUND_EVENTS);
	size_t least_size = 0;
	uint8_t siblings = 0;
	uint8_t kind = REPEAT_OF_SYSCALLS;
	for (size_t size = 1; size <= limit && siblings < MAX_ROUND_SIBLINGS; size++) {
		const struct flow_event *event = end - size;
		if (event->depth < last->depth || event->thread != last->thread ||
		    !may_repeat(event))
			return;
		if (event->depth > last->depth)
			continue;
		if (event->type == FOLD_REPEAT) {
			least_size = MAX(least_size, size + event->to);
		} else if (event->type == FLOW_RETURN) {
			kind = REPEAT_OF_FRAMES;
		} else {
			siblings++;
			if (size >= least_size && fold_round(fold, size, siblings, kind))
				return;
		}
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
static size_t count_due(struct fold *fold, const struct flow_batch *batch, bool has_news)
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

static void keep_syscall(struct flow_batch *batch, const struct flow_event *event)
{
	if (event->type == FLOW_SYSCALL)
		flow_batch_keep_syscall(batch, event->syscall);
}

void fold_apply(struct fold *fold, struct flow_batch *batch)
{
	struct flow_batch *held = &fold->held;
	bool has_news = batch->count;
	if (fold->loader)
		loader_fold_apply(fold->loader, batch);
	for (size_t i = 0; i < held->count; i++)
		keep_syscall(batch, &held->events[i]);
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		*flow_batch_add(held) = *event;
		if (event->type == FLOW_RETURN || event->type == FLOW_SYSCALL)
			fold_last(fold);
	}
	flow_batch_swap_events(batch, held);
	flow_batch_clear(held);
	size_t settled = count_due(fold, batch, has_news);
	for (size_t i = settled; i < batch->count; i++) {
		*flow_batch_add(held) = batch->events[i];
		keep_syscall(held, &batch->events[i]);
	}
	batch->count = settled;
}
