#include "flow/hindsight.h"

#include <stdlib.h>

/* A stack deeper than this is not kept for linking across the next gap. */
enum { LINKED_DEPTH_MAX = 512 };

/* A stretch of one thread from one beginning to the next. */
struct interval {
	uint64_t progress;
	/* By the clock of struct past. */
	uint64_t start, end;
	struct lead *innermost, *outermost;
	/* The stack when a gap ended it, from the frame of `outermost` up; else NULL. */
	struct frame *frames;
	uint32_t depth;
};

struct hindsight {
	/* NULL once it has run. */
	void (*scout)(void *context);
	void *context;
	/* By thread index: NULL, or a GArray of struct interval. */
	GPtrArray *threads;
	GPtrArray *leads;
	/* The function that each cold part belongs to. */
	GHashTable *parents;
	struct lead alone;
};

static void clear_interval(void *interval)
{
	g_clear_pointer(&((struct interval *)interval)->frames, g_free);
}

static void destroy_intervals(void *intervals)
{
	if (intervals)
		g_array_unref(intervals);
}

struct hindsight *hindsight_create(void (*scout)(void *context), void *context)
{
	struct hindsight *hindsight = g_new(struct hindsight, 1);
	*hindsight = (struct hindsight){ scout, context,
					 g_ptr_array_new_with_free_func(destroy_intervals),
					 g_ptr_array_new_with_free_func(g_free),
					 g_hash_table_new(NULL, NULL) };
	return hindsight;
}

void hindsight_destroy(struct hindsight *hindsight)
{
	g_ptr_array_unref(hindsight->threads);
	g_ptr_array_unref(hindsight->leads);
	g_hash_table_unref(hindsight->parents);
	g_free(hindsight);
}

static GArray *intervals_of(const struct call_stack *stack)
{
	GPtrArray *threads = stack->output->hindsight->threads;
	uint32_t index = stack->thread->index;
	if (index >= threads->len)
		g_ptr_array_set_size(threads, (int)index + 1);
	if (!threads->pdata[index]) {
		threads->pdata[index] = g_array_new(false, false, sizeof(struct interval));
		g_array_set_clear_func(threads->pdata[index], clear_interval);
	}
	return threads->pdata[index];
}

/* NULL unless the stack still stands on that interval's outermost lead. */
static struct interval *open_interval(const struct call_stack *stack)
{
	GArray *intervals = intervals_of(stack);
	if (!intervals->len || !stack->depth || stack->frames[0].return_address || stack->is_rooted)
		return NULL;
	return &g_array_index(intervals, struct interval, intervals->len - 1);
}

static uint64_t clock_of(const struct call_stack *stack)
{
	return flow_output_clock(stack->output);
}

static uint64_t progress_at(const struct call_stack *stack, const struct branch *branch)
{
	return stack->progress + (uint64_t)(branch - stack->first_branch);
}

static struct lead *add_lead(struct call_stack *stack, const struct branch *branch)
{
	struct lead *lead = g_new(struct lead, 1);
	*lead = (struct lead){ branch->to_owner, .end = clock_of(stack) };
	g_ptr_array_add(stack->output->hindsight->leads, lead);
	call_stack_close_to(stack, 0, branch, FRAME_INFERRED);
	call_stack_open(stack, branch, FRAME_INFERRED)->return_address = 0;
	stack->frames[0].caller = NULL;
	return lead;
}

void hindsight_begin(struct call_stack *stack, const struct branch *branch, bool follows_gap)
{
	struct interval *last = open_interval(stack);
	if (last)
		last->end = last->outermost->end = clock_of(stack);
	if (last && follows_gap && stack->depth <= LINKED_DEPTH_MAX) {
		last->frames = g_memdup2(stack->frames, stack->depth * sizeof(struct frame));
		last->depth = stack->depth;
		last->frames[0].opened_at = last->start;
	}
	stack->is_rooted = false;
	struct lead *lead = add_lead(stack, branch);
	const struct interval interval = { progress_at(stack, branch), lead->end, lead->end, lead,
					   lead };
	g_array_append_val(intervals_of(stack), interval);
}

bool hindsight_reveal(struct call_stack *stack, const struct branch *branch)
{
	struct interval *interval = stack->depth == 1 ? open_interval(stack) : NULL;
	if (!interval)
		return false;
	struct lead *lead = add_lead(stack, branch);
	interval->outermost->return_address = branch->to;
	interval->outermost->outer = lead;
	interval->outermost->end = lead->end;
	interval->outermost = lead;
	return true;
}

void hindsight_note_cold_jump(struct call_stack *stack, const struct branch *branch)
{
	const struct function *source = branch->from_owner;
	if (source && source->role == FUNCTION_PLAIN)
		g_hash_table_insert(stack->output->hindsight->parents, (void *)branch->to_owner,
				    (void *)source);
}

/* A frame that outlives the next gap returns in a later interval, which so tells of its callers. */
static void link_intervals(GArray *intervals)
{
	for (guint i = intervals->len; i > 1; i--) {
		struct interval *interval = &g_array_index(intervals, struct interval, i - 2);
		if (!interval->frames)
			continue;
		struct alignment fit = alignment_find(
			(struct past){ interval->frames, interval->depth, interval->end },
			(struct future){ interval[1].innermost, interval[1].start });
		if (fit.quality == ALIGNMENT_WHOLE && fit.bottom) {
			interval->outermost->return_address = fit.bottom->return_address;
			interval->outermost->outer = fit.bottom->outer;
			interval->outermost->is_linked = true;
			interval->outermost->end = fit.bottom->end;
		}
		clear_interval(interval);
	}
}

static void learn(struct hindsight *hindsight)
{
	hindsight->scout(hindsight->context);
	hindsight->scout = NULL;
	for (guint i = 0; i < hindsight->leads->len; i++) {
		struct lead *lead = hindsight->leads->pdata[i];
		const struct function *parent =
			g_hash_table_lookup(hindsight->parents, lead->function);
		lead->function = parent ? parent : lead->function;
	}
	for (guint i = 0; i < hindsight->threads->len; i++) {
		if (hindsight->threads->pdata[i])
			link_intervals(hindsight->threads->pdata[i]);
	}
}

static int compare_progress(const void *key, const void *element)
{
	uint64_t a = *(const uint64_t *)key;
	uint64_t b = ((const struct interval *)element)->progress;
	return (a > b) - (a < b);
}

static struct future recall(struct call_stack *stack, const struct branch *branch)
{
	struct hindsight *hindsight = stack->output->hindsight;
	if (hindsight->scout)
		learn(hindsight);
	const GArray *intervals = intervals_of(stack);
	uint64_t progress = progress_at(stack, branch);
	const struct interval *interval =
		intervals->len ? bsearch(&progress, intervals->data, intervals->len,
					 sizeof(*interval), compare_progress)
			       : NULL;
	hindsight->alone = (struct lead){ branch->to_owner };
	return interval ? (struct future){ interval->innermost, interval->start }
			: (struct future){ &hindsight->alone };
}

const struct lead *hindsight_recall(struct call_stack *stack, const struct branch *branch)
{
	return recall(stack, branch).leads;
}

void hindsight_open(struct call_stack *stack, const struct lead *leads, uint32_t count,
		    uint64_t time)
{
	g_autoptr(GPtrArray) chain = g_ptr_array_new();
	for (const struct lead *lead = leads; lead && chain->len < count; lead = lead->outer)
		g_ptr_array_add(chain, (void *)lead);
	for (guint i = chain->len; i; i--) {
		const struct lead *lead = chain->pdata[i - 1];
		const struct branch call = {
			.from = lead->return_address,
			.time = time,
			.from_owner = lead->outer ? lead->outer->function : NULL,
			.to_owner = lead->function,
		};
		call_stack_open(stack, &call, FRAME_INFERRED);
		if (call.from)
			call_stack_set_caller_address(stack, call.from - 1);
	}
}

/* The same call site may have reached another function, or that may have made a tail call. */
static bool is_replaced(const struct call_stack *stack, const struct alignment *fit)
{
	const struct function *function = fit->joint->function;
	return fit->matches && function && function->role != FUNCTION_FRAGMENT &&
	       function != stack->frames[fit->kept - 1].function;
}

void hindsight_apply(struct call_stack *stack, const struct branch *branch, enum frame_kind kind)
{
	call_stack_charge_search(stack);
	struct future future = recall(stack, branch);
	const struct lead *leads = future.leads;
	size_t first_event = stack->output->batch->count;
	struct alignment fit = alignment_find(
		(struct past){ stack->frames, stack->depth, clock_of(stack) }, future);
	/* A function alone does not tell which of its activations goes on. */
	bool is_certain = (fit.quality == ALIGNMENT_WHOLE && fit.matches) || !stack->depth;
	if (fit.quality == ALIGNMENT_NONE) {
		/* All that is known of the old frames is that a jump leaves the innermost. */
		fit.kept = stack->depth - (kind == FRAME_UNWOUND && stack->depth);
		for (const struct lead *lead = leads; lead; lead = lead->outer)
			fit.fresh++;
		/* A thread's first function is no frame. */
		fit.fresh -= stack->is_rooted && !stack->depth;
	} else if (is_replaced(stack, &fit)) {
		fit.kept--;
		fit.fresh++;
	}
	const struct branch moment = { .time = branch->time };
	call_stack_close_to(stack, fit.kept, kind == FRAME_INFERRED ? &moment : branch, kind);
	hindsight_open(stack, leads, fit.fresh, branch->time);
	if (!is_certain)
		call_stack_mark_uncertain(stack, first_event);
}
