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
	/* A switch saves its stack pointer as it is, or as it would be after a return. */
	RETURN_ADDRESS_SIZE = 8,
};

struct fiber {
	GArray *jump_points;
	uint32_t depth;
	/* It was picked from several candidates, so its frames may be another fiber's. */
	bool is_guessed;
	uint64_t gaps_before;
	uint64_t stack_pointer; /* when it was left; 0 if that is not on record */
	struct stack_costs *costs;
	struct frame frames[];
};

/* The fibers that go on at one address. */
struct waiters {
	GQueue queue; /* oldest first */
	/* The link of the latest with each stack pointer. */
	GHashTable *by_pointer;
	/* One was resumed that was not known, so there may be more. */
	bool is_incomplete;
};

struct fibers {
	/* By process, and then by address: a struct waiters. */
	GHashTable *processes;
};

static void destroy_fiber(void *pointer)
{
	struct fiber *fiber = pointer;
	fiber->costs->held_frames -= fiber->depth;
	g_clear_pointer(&fiber->jump_points, g_array_unref);
	g_free(fiber);
}

static void destroy_waiters(void *pointer)
{
	struct waiters *waiters = pointer;
	g_queue_clear_full(&waiters->queue, destroy_fiber);
	g_hash_table_unref(waiters->by_pointer);
	g_free(waiters);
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

static struct waiters *find_waiters(const struct call_stack *stack, uint64_t address)
{
	GHashTable *queues =
		g_hash_table_lookup(stack->output->fibers->processes, stack->thread->process);
	return queues ? g_hash_table_lookup(queues, GSIZE_TO_POINTER(address)) : NULL;
}

static struct waiters *get_waiters(const struct call_stack *stack, uint64_t address)
{
	struct waiters *waiters = find_waiters(stack, address);
	if (waiters)
		return waiters;
	GHashTable *processes = stack->output->fibers->processes;
	GHashTable *queues = g_hash_table_lookup(processes, stack->thread->process);
	if (!queues) {
		queues = g_hash_table_new_full(NULL, NULL, NULL, destroy_waiters);
		g_hash_table_insert(processes, stack->thread->process, queues);
	}
	waiters = g_new0(struct waiters, 1);
	waiters->by_pointer = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(queues, GSIZE_TO_POINTER(address), waiters);
	return waiters;
}

static GList *find_by_pointer(const struct waiters *waiters, uint64_t stack_pointer)
{
	return g_hash_table_lookup(waiters->by_pointer, GSIZE_TO_POINTER(stack_pointer));
}

static struct fiber *remove_waiter(struct waiters *waiters, GList *link)
{
	struct fiber *fiber = link->data;
	if (find_by_pointer(waiters, fiber->stack_pointer) == link)
		g_hash_table_remove(waiters->by_pointer, GSIZE_TO_POINTER(fiber->stack_pointer));
	g_queue_delete_link(&waiters->queue, link);
	return fiber;
}

bool fibers_await(const struct call_stack *stack, const struct branch *branch)
{
	const struct waiters *waiters = find_waiters(stack, branch->to);
	return waiters && waiters->queue.length;
}

void fibers_note_load(struct call_stack *stack, uint64_t before)
{
	const struct frame *top = call_stack_top(stack);
	if (!top || !top->function || top->function->stack_use != STACK_HOPS)
		return;
	call_stack_charge_search(stack);
	if (fibers_find_hop(stack) == stack->depth) {
		stack->hop_serial = top->serial;
		stack->hop_pointer = before;
	}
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

static struct jump_point resumption_of_hop(const struct call_stack *stack, uint32_t depth)
{
	const struct frame *hop = &stack->frames[depth - 1];
	return (struct jump_point){ hop->return_address, depth - 1, hop->serial,
				    hop->serial == stack->hop_serial ? stack->hop_pointer : 0 };
}

/* Where the stack's fiber will go on, and with how many frames; address 0 if it cannot. */
static struct jump_point find_resumption(const struct call_stack *stack,
					 const struct branch *branch)
{
	const struct function *source = branch->from_owner;
	if (source->stack_use == STACK_SWAPS && stack->depth)
		return (struct jump_point){ call_stack_top(stack)->return_address, stack->depth - 1,
					    .stack_pointer =
						    call_stack_load_before(stack, branch).before };
	uint32_t depth = fibers_find_hop(stack);
	if (depth)
		return resumption_of_hop(stack, depth);
	const struct jump_point *point = jump_points_last(stack);
	return point ? *point : (struct jump_point){ 0 };
}

static void park(struct call_stack *stack, struct jump_point resumption)
{
	struct fiber *fiber = g_malloc(sizeof(*fiber) + resumption.depth * sizeof(struct frame));
	fiber->stack_pointer = resumption.stack_pointer;
	fiber->jump_points = g_steal_pointer(&stack->jump_points);
	fiber->depth = resumption.depth;
	fiber->costs = &stack->output->costs;
	fiber->costs->held_frames += fiber->depth;
	fiber->is_guessed = stack->is_guessed_fiber || stack->has_had_gap || stack->doubt.depth;
	fiber->gaps_before = stack->output->trace_gaps;
	for (uint32_t i = 0; i < fiber->depth; i++)
		fiber->frames[i] = stack->frames[i];
	struct waiters *waiters = get_waiters(stack, resumption.address);
	g_queue_push_tail(&waiters->queue, fiber);
	if (fiber->stack_pointer)
		g_hash_table_insert(waiters->by_pointer, GSIZE_TO_POINTER(fiber->stack_pointer),
				    waiters->queue.tail);
	if (waiters->queue.length > WAITING_MAX)
		destroy_fiber(remove_waiter(waiters, waiters->queue.head));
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

/* The fiber that the recorded stack pointer leads to, or NULL. Go moves stacks as they grow. */
static GList *find_exact(const struct call_stack *stack, const struct branch *branch)
{
	const struct waiters *waiters = find_waiters(stack, branch->to);
	uint64_t pointer = call_stack_load_before(stack, branch).pointer;
	if (!waiters || !pointer)
		return NULL;
	return find_by_pointer(waiters, pointer)
		       ?: find_by_pointer(waiters, pointer - RETURN_ADDRESS_SIZE);
}

void fibers_collect(struct call_stack *stack, const struct branch *branch)
{
	if (find_exact(stack, branch))
		return;
	const GPtrArray *stacks = stack->output->stacks;
	for (guint i = 0; i < stacks->len; i++) {
		struct call_stack *other = stacks->pdata[i];
		if (!other || other == stack || other->thread->process != stack->thread->process)
			continue;
		uint32_t depth = fibers_find_hop(other);
		const struct frame *hop = depth ? &other->frames[depth - 1] : NULL;
		if (hop && hop->return_address == branch->to &&
		    hop->serial != other->parked_serial) {
			park(other, resumption_of_hop(other, depth));
			other->parked_serial = hop->serial;
		}
	}
}

/* The longest-waiting fiber that fits the later returns; NULL if none does. */
static GList *guess(struct call_stack *stack, const struct waiters *waiters,
		    const struct branch *branch)
{
	GList *link = waiters->queue.head;
	if (waiters->queue.length > 1) {
		const struct inferred_frame *inferred = lookahead_frames(stack, branch);
		for (unsigned tried = 1; link && !fits(link, inferred); tried++)
			link = tried < CANDIDATES_MAX ? link->next : NULL;
		if (link)
			mark_if_ambiguous(link, inferred);
	}
	if (link)
		((struct fiber *)link->data)->is_guessed |= waiters->is_incomplete;
	return link;
}

/* Removes the fiber that the branch resumes; NULL if it is not known. */
static struct fiber *take_fiber(struct call_stack *stack, const struct branch *branch)
{
	struct waiters *waiters = find_waiters(stack, branch->to);
	if (!waiters)
		return NULL;
	GList *link = find_exact(stack, branch) ?: guess(stack, waiters, branch);
	return link ? remove_waiter(waiters, link) : NULL;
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
	bool must_park = resumption.address &&
			 !(stack->parked_serial && resumption.serial == stack->parked_serial);
	bool is_candidate = must_park && !(has_swapped && fibers_await(stack, branch));
	if (is_candidate)
		park(stack, resumption);
	struct fiber *fiber = take_fiber(stack, branch);
	if (must_park && !is_candidate)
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
		fiber ? fiber->is_guessed || fiber->gaps_before != stack->output->trace_gaps
		      : !is_new;
	if (fiber) {
		if (!stack->depth)
			call_stack_reopen(stack, fiber->frames, fiber->depth, branch, FRAME_FIBER);
		stack->jump_points = g_steal_pointer(&fiber->jump_points);
		destroy_fiber(fiber);
	} else if (is_new) {
		call_stack_open(stack, branch, FRAME_FIBER)->return_address = 0;
		stack->frames[0].caller = NULL;
	} else {
		get_waiters(stack, branch->to)->is_incomplete = true;
		lookahead_open_frames(stack, lookahead_frames(stack, branch), UINT32_MAX,
				      branch->time);
	}
	if (stack->is_guessed_fiber)
		call_stack_mark_uncertain(stack, first_event);
}
