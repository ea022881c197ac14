#include "flow/fibers.h"

#include "flow/jump_points.h"
#include "flow/lookahead.h"

enum {
	/* A fiber that has ended looks like one that waits, so the oldest at an address are
	   dropped. */
	WAITING_MAX = 1 << 16,
	/* How many are searched for one that fits, and then for a second. */
	CANDIDATES_MAX = 1024,
	ALTERNATIVES_MAX = 16,
};

struct fiber {
	GArray *jump_points;
	uint32_t depth;
	/* It was picked from several candidates, so its frames may be another fiber's. */
	bool is_guessed;
	uint64_t gaps_before;
	struct stack_costs *costs;
	struct frame frames[];
};

struct fibers {
	/* By process, and then by the address at which they go on: a GQueue, oldest first. */
	GHashTable *processes;
};

static void destroy_fiber(void *pointer)
{
	struct fiber *fiber = pointer;
	fiber->costs->held_frames -= fiber->depth;
	g_clear_pointer(&fiber->jump_points, g_array_unref);
	g_free(fiber);
}

static void destroy_queue(void *queue)
{
	g_queue_free_full(queue, destroy_fiber);
}

struct fibers *fibers_create(void)
{
	struct fibers *fibers = g_new(struct fibers, 1);
	fibers->processes =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	return fibers;
}

void fibers_destroy(struct fibers *fibers)
{
	g_hash_table_unref(fibers->processes);
	g_free(fibers);
}

void fibers_forget_process(struct fibers *fibers, const struct process *process)
{
	g_hash_table_remove(fibers->processes, process);
}

static GQueue *find_queue(const struct call_stack *stack, uint64_t address)
{
	GHashTable *queues =
		g_hash_table_lookup(stack->output->fibers->processes, stack->thread->process);
	return queues ? g_hash_table_lookup(queues, GSIZE_TO_POINTER(address)) : NULL;
}

static GQueue *get_queue(const struct call_stack *stack, uint64_t address)
{
	GQueue *queue = find_queue(stack, address);
	if (queue)
		return queue;
	GHashTable *processes = stack->output->fibers->processes;
	GHashTable *queues = g_hash_table_lookup(processes, stack->thread->process);
	if (!queues) {
		queues = g_hash_table_new_full(NULL, NULL, NULL, destroy_queue);
		g_hash_table_insert(processes, stack->thread->process, queues);
	}
	queue = g_queue_new();
	g_hash_table_insert(queues, GSIZE_TO_POINTER(address), queue);
	return queue;
}

bool fibers_await(const struct call_stack *stack, const struct branch *branch)
{
	const GQueue *queue = find_queue(stack, branch->to);
	return queue && queue->length;
}

uint32_t fibers_find_hop(const struct call_stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct function *function = stack->frames[i].function;
		if (function && function->stack_use == STACK_HOPS)
			return i + 1;
	}
	return 0;
}

/* Where the stack's fiber will go on, and with how many frames; address 0 if it cannot. */
static struct jump_point find_resumption(const struct call_stack *stack,
					 const struct branch *branch)
{
	const struct function *source = branch->from_owner;
	uint32_t depth = source->stack_use == STACK_SWAPS ? stack->depth : fibers_find_hop(stack);
	if (depth)
		return (struct jump_point){ stack->frames[depth - 1].return_address, depth - 1 };
	const struct jump_point *point = jump_points_last(stack);
	return point ? *point : (struct jump_point){ 0 };
}

static void park(struct call_stack *stack, struct jump_point resumption)
{
	struct fiber *fiber = g_malloc(sizeof(*fiber) + resumption.depth * sizeof(struct frame));
	fiber->jump_points = g_steal_pointer(&stack->jump_points);
	fiber->depth = resumption.depth;
	fiber->costs = &stack->output->costs;
	fiber->costs->held_frames += fiber->depth;
	fiber->is_guessed = stack->is_guessed_fiber || stack->has_had_gap;
	fiber->gaps_before = stack->output->trace_gaps;
	for (uint32_t i = 0; i < fiber->depth; i++)
		fiber->frames[i] = stack->frames[i];
	GQueue *queue = get_queue(stack, resumption.address);
	g_queue_push_tail(queue, fiber);
	if (queue->length > WAITING_MAX)
		destroy_fiber(g_queue_pop_head(queue));
}

static bool are_alike(const struct fiber *a, const struct fiber *b)
{
	for (uint32_t i = 0; a->depth == b->depth && i < a->depth; i++) {
		if (a->frames[i].return_address != b->frames[i].return_address)
			return false;
	}
	return a->depth == b->depth;
}

static bool fits(const GList *link, const struct inferred_frame *inferred)
{
	const struct fiber *fiber = link->data;
	return alignment_is_exact(fiber->frames, fiber->depth, inferred);
}

/* A wrong choice leaves stale frames in the fiber that really ran, so mark both as guessed. */
static void mark_if_ambiguous(const GList *chosen, const struct inferred_frame *inferred)
{
	struct fiber *fiber = chosen->data;
	const GList *other = chosen->next;
	for (unsigned tried = 0; other && tried < ALTERNATIVES_MAX; other = other->next, tried++) {
		struct fiber *alternative = other->data;
		if (fits(other, inferred) && !are_alike(fiber, alternative))
			fiber->is_guessed = alternative->is_guessed = true;
	}
	fiber->is_guessed |= other != NULL;
}

/* Removes the longest-waiting fiber that fits the later returns; NULL if none does. */
static struct fiber *take_fiber(struct call_stack *stack, const struct branch *branch)
{
	GQueue *queue = find_queue(stack, branch->to);
	if (!queue || queue->length <= 1)
		return queue ? g_queue_pop_head(queue) : NULL;
	const struct inferred_frame *inferred = lookahead_frames(stack, branch);
	GList *link = queue->head;
	for (unsigned tried = 1; link && !fits(link, inferred); tried++)
		link = tried < CANDIDATES_MAX ? link->next : NULL;
	if (!link)
		return NULL;
	struct fiber *fiber = link->data;
	mark_if_ambiguous(link, inferred);
	g_queue_delete_link(queue, link);
	return fiber;
}

static bool is_same_fiber(const struct call_stack *stack, const struct fiber *fiber)
{
	return fiber->depth && fiber->depth <= stack->depth &&
	       fiber->frames[fiber->depth - 1].serial == stack->frames[fiber->depth - 1].serial;
}

void fibers_switch(struct call_stack *stack, const struct branch *branch, bool is_new)
{
	struct jump_point resumption = find_resumption(stack, branch);
	bool has_swapped = resumption.address && resumption.depth + 1 == stack->depth;
	/* A swap resumes another fiber if one waits, but a scheduler may resume the same one. */
	bool is_candidate = resumption.address && !(has_swapped && fibers_await(stack, branch));
	if (is_candidate)
		park(stack, resumption);
	struct fiber *fiber = take_fiber(stack, branch);
	if (resumption.address && !is_candidate)
		park(stack, resumption);

	if (branch->kind == BRANCH_RETURN && stack->depth > resumption.depth)
		call_stack_close(stack, branch, FRAME_INSTRUCTION);
	call_stack_close_to(stack, resumption.depth, branch,
			    has_swapped ? FRAME_FIBER : FRAME_UNWOUND);
	if (!fiber || !is_same_fiber(stack, fiber))
		call_stack_close_to(stack, 0, branch, FRAME_FIBER);

	size_t first_event = stack->output->batch->count;
	g_clear_pointer(&stack->jump_points, g_array_unref);
	/* A gap may have hidden a switch, and any fiber may have run in it. */
	stack->is_guessed_fiber =
		fiber && (fiber->is_guessed || fiber->gaps_before != stack->output->trace_gaps);
	if (fiber) {
		if (!stack->depth)
			call_stack_reopen(stack, fiber->frames, fiber->depth, branch, FRAME_FIBER);
		stack->jump_points = g_steal_pointer(&fiber->jump_points);
		destroy_fiber(fiber);
	} else if (is_new) {
		call_stack_open(stack, branch, FRAME_FIBER)->return_address = 0;
		stack->frames[0].caller = NULL;
	} else {
		lookahead_open_frames(stack, lookahead_frames(stack, branch), UINT32_MAX,
				      branch->time);
	}
	if (stack->is_guessed_fiber)
		call_stack_mark_uncertain(stack, first_event);
}
