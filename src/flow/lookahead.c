#include "flow/lookahead.h"

#include <stdlib.h>

/* A stack deeper than this is not kept for linking across the next gap. */
enum { LINKED_DEPTH_MAX = 512 };

/* A stretch of one thread between two calls of begin_interval(). */
struct interval {
	uint64_t branch_index;
	struct inferred_frame *innermost, *outermost;
	/* The stack when a gap ended it, from the frame of `outermost` up; else NULL. */
	struct frame *frames;
	uint32_t depth;
};

struct lookahead {
	/* NULL once it has run. */
	void (*run_pass)(void *context);
	void *context;
	/* By thread index: NULL, or a GArray of struct interval. */
	GPtrArray *threads;
	GPtrArray *frames; /* owns every struct inferred_frame */
	/* The function that each cold part belongs to. */
	GHashTable *parents;
	struct inferred_frame fallback;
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

struct lookahead *lookahead_create(void (*run_pass)(void *context), void *context)
{
	struct lookahead *lookahead = g_new(struct lookahead, 1);
	*lookahead = (struct lookahead){ run_pass, context,
					 g_ptr_array_new_with_free_func(destroy_intervals),
					 g_ptr_array_new_with_free_func(g_free),
					 g_hash_table_new(NULL, NULL) };
	return lookahead;
}

void lookahead_destroy(struct lookahead *lookahead)
{
	g_ptr_array_unref(lookahead->threads);
	g_ptr_array_unref(lookahead->frames);
	g_hash_table_unref(lookahead->parents);
	g_free(lookahead);
}

static GArray *intervals_of(const struct call_stack *stack)
{
	GPtrArray *threads = stack->output->lookahead->threads;
	uint32_t index = stack->thread->index;
	if (index >= threads->len)
		g_ptr_array_set_size(threads, (int)index + 1);
	if (!threads->pdata[index]) {
		threads->pdata[index] = g_array_new(false, false, sizeof(struct interval));
		g_array_set_clear_func(threads->pdata[index], clear_interval);
	}
	return threads->pdata[index];
}

/* The thread's last interval; NULL unless the stack's bottom frame is still its `outermost`. */
static struct interval *open_interval(const struct call_stack *stack)
{
	GArray *intervals = intervals_of(stack);
	if (!intervals->len || !stack->depth || stack->frames[0].return_address || stack->is_rooted)
		return NULL;
	return &g_array_index(intervals, struct interval, intervals->len - 1);
}

static struct inferred_frame *add_frame(struct call_stack *stack, const struct branch *branch)
{
	struct inferred_frame *frame = g_new(struct inferred_frame, 1);
	*frame = (struct inferred_frame){ branch->to_owner };
	g_ptr_array_add(stack->output->lookahead->frames, frame);
	call_stack_close_to(stack, 0, branch, FRAME_INFERRED);
	call_stack_open(stack, branch, FRAME_INFERRED)->return_address = 0;
	stack->frames[0].caller = NULL;
	return frame;
}

/* Restarts the stack with one frame. After a gap, outer frames may carry over from before. */
static void begin_interval(struct call_stack *stack, const struct branch *branch, bool follows_gap)
{
	struct interval *last = open_interval(stack);
	if (last && follows_gap && stack->depth <= LINKED_DEPTH_MAX) {
		last->frames = g_memdup2(stack->frames, stack->depth * sizeof(struct frame));
		last->depth = stack->depth;
	}
	stack->is_rooted = false;
	struct inferred_frame *frame = add_frame(stack, branch);
	const struct interval interval = { call_stack_index_of(stack, branch), frame, frame };
	g_array_append_val(intervals_of(stack), interval);
}

bool lookahead_note_return(struct call_stack *stack, const struct branch *branch)
{
	struct interval *interval = stack->depth == 1 ? open_interval(stack) : NULL;
	if (!interval)
		return false;
	struct inferred_frame *frame = add_frame(stack, branch);
	interval->outermost->return_address = branch->to;
	interval->outermost->outer = frame;
	interval->outermost = frame;
	return true;
}

void lookahead_note_cold_jump(struct call_stack *stack, const struct branch *branch)
{
	if (function_has_role(branch->from_owner, FUNCTION_PLAIN))
		g_hash_table_insert(stack->output->lookahead->parents, (void *)branch->to_owner,
				    (void *)branch->from_owner);
}

/* A frame that outlives the next gap returns in a later interval; take its callers from there. */
static void link_intervals(GArray *intervals)
{
	for (guint i = intervals->len; i > 1; i--) {
		struct interval *interval = &g_array_index(intervals, struct interval, i - 2);
		if (!interval->frames)
			continue;
		struct alignment fit =
			alignment_find(interval->frames, interval->depth, interval[1].innermost);
		if (fit.quality == ALIGNMENT_WHOLE && fit.bottom) {
			interval->outermost->return_address = fit.bottom->return_address;
			interval->outermost->outer = fit.bottom->outer;
			interval->outermost->is_linked = true;
		}
		clear_interval(interval);
	}
}

static void fill(struct lookahead *lookahead)
{
	lookahead->run_pass(lookahead->context);
	lookahead->run_pass = NULL;
	for (guint i = 0; i < lookahead->frames->len; i++) {
		struct inferred_frame *frame = lookahead->frames->pdata[i];
		const struct function *parent =
			g_hash_table_lookup(lookahead->parents, frame->function);
		frame->function = parent ? parent : frame->function;
	}
	for (guint i = 0; i < lookahead->threads->len; i++) {
		if (lookahead->threads->pdata[i])
			link_intervals(lookahead->threads->pdata[i]);
	}
}

static int compare_index(const void *key, const void *element)
{
	uint64_t a = *(const uint64_t *)key;
	uint64_t b = ((const struct interval *)element)->branch_index;
	return (a > b) - (a < b);
}

const struct inferred_frame *lookahead_frames(struct call_stack *stack, const struct branch *branch)
{
	struct lookahead *lookahead = stack->output->lookahead;
	if (lookahead->run_pass)
		fill(lookahead);
	const GArray *intervals = intervals_of(stack);
	uint64_t branch_index = call_stack_index_of(stack, branch);
	const struct interval *interval =
		intervals->len ? bsearch(&branch_index, intervals->data, intervals->len,
					 sizeof(*interval), compare_index)
			       : NULL;
	lookahead->fallback = (struct inferred_frame){ branch->to_owner };
	return interval ? interval->innermost : &lookahead->fallback;
}

void lookahead_open_frames(struct call_stack *stack, const struct inferred_frame *inferred,
			   uint32_t count, uint64_t time)
{
	g_autoptr(GPtrArray) chain = g_ptr_array_new();
	for (const struct inferred_frame *frame = inferred; frame && chain->len < count;
	     frame = frame->outer)
		g_ptr_array_add(chain, (void *)frame);
	for (guint i = chain->len; i; i--) {
		const struct inferred_frame *frame = chain->pdata[i - 1];
		const struct branch call = {
			.from = frame->return_address,
			.time = time,
			.from_owner = frame->outer ? frame->outer->function : NULL,
			.to_owner = frame->function,
		};
		call_stack_open(stack, &call, FRAME_INFERRED);
		if (call.from)
			call_stack_set_caller_address(stack, call.from - 1);
	}
}

/* The same call site may have reached another function, or that may have made a tail call. */
static bool is_replaced(const struct call_stack *stack, const struct alignment *fit)
{
	const struct function *function = fit->top->function;
	return fit->matches && function && function->role != FUNCTION_FRAGMENT &&
	       function != stack->frames[fit->kept - 1].function;
}

void lookahead_resync(struct call_stack *stack, const struct branch *branch, enum frame_kind kind)
{
	if (stack->output->is_lookahead_pass) {
		begin_interval(stack, branch, kind == FRAME_INFERRED);
		return;
	}
	call_stack_charge_search(stack);
	const struct inferred_frame *inferred = lookahead_frames(stack, branch);
	size_t first_event = stack->output->batch->count;
	struct alignment fit = alignment_find(stack->frames, stack->depth, inferred);
	/* Without a matching return address, any open call of the function could be the one. */
	bool is_certain = (fit.quality == ALIGNMENT_WHOLE && fit.matches) || !stack->depth;
	if (fit.quality == ALIGNMENT_NONE) {
		/* Nothing matched, so keep the old frames, except the one that a jump has left. */
		fit.kept = stack->depth - (kind == FRAME_UNWOUND && stack->depth);
		for (const struct inferred_frame *frame = inferred; frame; frame = frame->outer)
			fit.opened++;
		/* The function that a thread starts in has no frame. */
		fit.opened -= stack->is_rooted && !stack->depth;
	} else if (is_replaced(stack, &fit)) {
		fit.kept--;
		fit.opened++;
	}
	const struct branch moment = { .time = branch->time };
	call_stack_close_to(stack, fit.kept, kind == FRAME_INFERRED ? &moment : branch, kind);
	lookahead_open_frames(stack, inferred, fit.opened, branch->time);
	if (!is_certain)
		call_stack_mark_uncertain(stack, first_event);
}
