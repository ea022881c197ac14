#include "flow/follower.h"

#include "flow/boundaries.h"
#include "flow/branches.h"
#include "flow/fibers.h"
#include "flow/inlining.h"
#include "flow/samples.h"

enum { BRANCHES_AT_ONCE = 256 };

static void destroy_stack(void *stack)
{
	if (stack)
		call_stack_deinit(stack);
	g_free(stack);
}

void follower_init(struct follower *follower, const struct timeline *timeline,
		   const struct flow_options *options)
{
	const struct timeline_facts *facts = timeline_facts(timeline);
	*follower = (struct follower){
		.is_sampled = !facts->has_branches,
		.is_ending = timeline_is_ending(timeline),
		.output.wants_raw = options->wants_raw,
		.output.counts_instructions = facts->counts_instructions,
		.output.is_filtered = facts->is_filtered,
		.output.finds_sites = options->wants_lines || options->wants_inlined,
		.output.fibers = fibers_create(),
		.stacks = g_ptr_array_new_with_free_func(destroy_stack),
	};
	if (follower->output.finds_sites)
		follower->sites = call_sites_create();
	if (options->wants_inlined)
		follower->output.inlining = inlining_create(facts->counts_instructions);
}

void follower_deinit(struct follower *follower)
{
	gap_totals_deinit(&follower->output.gaps);
	fibers_destroy(follower->output.fibers);
	inlining_destroy(follower->output.inlining);
	call_sites_destroy(follower->sites);
	g_ptr_array_unref(follower->stacks);
}

static struct call_stack *stack_of(struct follower *follower, const struct thread *thread)
{
	if (thread->index >= follower->stacks->len)
		g_ptr_array_set_size(follower->stacks, (int)thread->index + 1);
	struct call_stack **stack = (struct call_stack **)&follower->stacks->pdata[thread->index];
	if (!*stack) {
		*stack = g_new(struct call_stack, 1);
		**stack = (struct call_stack){ .output = &follower->output,
					       .thread = thread,
					       .is_stale = true,
					       .has_run = follower->is_ending };
	}
	return *stack;
}

static void close_all(struct follower *follower, struct call_stack *stack)
{
	const struct branch moment = { .time = follower->time };
	call_stack_close_to(stack, 0, &moment, FRAME_INFERRED);
	call_stack_forget_resumption(stack);
}

static struct flow_event *emit(struct follower *follower, struct call_stack *stack,
			       enum flow_type type)
{
	const struct branch moment = { .time = follower->time };
	return call_stack_emit(stack, type, &moment);
}

static void take_branches(struct follower *follower, struct call_stack *stack,
			  const struct timeline_item *item)
{
	size_t count = MIN(item->count, BRANCHES_AT_ONCE);
	/* Keep a leaf's call and return together, so that the batch can end after them. */
	while (count < item->count && item->branches[count - 1].kind != BRANCH_RETURN &&
	       count < (size_t)2 * BRANCHES_AT_ONCE)
		count++;
	call_stack_follow(stack, item->branches, count);
	follower->time = item->branches[count - 1].time;
	follower->rest = *item;
	follower->rest.branches += count;
	follower->rest.count -= count;
}

static void begin_at_root(struct call_stack *stack)
{
	stack->is_rooted = true;
	stack->is_stale = stack->has_run = false;
}

static void take_fork(struct follower *follower, struct call_stack *stack,
		      const struct timeline_item *item)
{
	const struct call_stack *parent = stack_of(follower, item->parent);
	emit(follower, stack, FLOW_FORK)->parent = item->parent->identity;
	begin_at_root(stack);
	if (follower->is_sampled || item->parent->process == item->thread->process)
		return;
	call_stack_reopen(stack, parent->frames, parent->depth,
			  &(struct branch){ .time = follower->time }, FRAME_INFERRED);
	g_clear_pointer(&stack->jump_points, g_array_unref);
	stack->jump_points = parent->jump_points ? g_array_copy(parent->jump_points) : NULL;
	stack->is_outside = parent->is_outside;
	/* The child may return from frames that its parent never does. */
	stack->is_rooted = parent->is_rooted;
	stack->is_stale = stack->has_run = parent->is_stale || !parent->is_rooted;
	if (follower->output.is_filtered) {
		stack->is_stale = parent->is_stale;
		stack->has_run = false;
	}
}

static void take_exec(struct follower *follower, struct call_stack *stack,
		      const struct timeline_item *item)
{
	if (item->parent)
		close_all(follower, stack_of(follower, item->parent));
	close_all(follower, stack);
	begin_at_root(stack);
	g_clear_pointer(&stack->jump_points, g_array_unref);
	fibers_forget_process(follower->output.fibers, item->thread->process);
	emit(follower, stack, FLOW_EXEC);
}

static void take_exit(struct follower *follower, struct call_stack *stack)
{
	close_all(follower, stack);
	emit(follower, stack, FLOW_EXIT)->wait_status = stack->thread->wait_status;
	if (stack->thread->identity->tid == stack->thread->identity->pid)
		fibers_forget_process(follower->output.fibers, stack->thread->process);
	follower->stacks->pdata[stack->thread->index] = NULL;
	destroy_stack(stack);
}

/* The thread is at `branch->to`, where no crossing has led. */
static void note_arrival(struct follower *follower, struct call_stack *stack,
			 const struct branch *branch, bool is_inferred)
{
	if (!follower->output.inlining)
		return;
	const struct source_place *place =
		call_sites_find(follower->sites, stack->thread, branch->to);
	inlining_note(follower->output.inlining, stack, branch, place ? place->scope : NULL,
		      is_inferred);
}

static void note_sample(struct follower *follower, struct call_stack *stack)
{
	note_arrival(follower, stack,
		     &(struct branch){ .to = stack->sampled_address, .time = follower->time },
		     true);
}

static void take_boundary(struct follower *follower, struct call_stack *stack,
			  const struct branch *branch)
{
	bool was_stale = stack->is_stale;
	call_stack_cross_boundary(stack, branch);
	if (branch->kind == BRANCH_ENABLE || branch->kind == BRANCH_SYNC ||
	    branch->kind == BRANCH_ASYNC)
		note_arrival(follower, stack, branch, was_stale);
}

/* An ending begins between two branches, where the trace has no boundary of its own. */
static void join_in_mid_run(struct follower *follower, struct call_stack *stack,
			    const struct branch *next)
{
	const struct branch sync = { .kind = BRANCH_SYNC,
				     .time = next->time,
				     .to = next->from,
				     .to_owner = next->from_owner };
	take_boundary(follower, stack, &sync);
}

void follower_take(struct follower *follower, const struct timeline_item *item)
{
	struct call_stack *stack = stack_of(follower, item->thread);
	stack->cpu = (int16_t)item->cpu;
	follower->time = MAX(follower->time, item->time);
	follower->output.switches_lost += item->follows_skipped_trace;
	switch (item->type) {
	case TIMELINE_BRANCHES:
		if (stack->is_stale && !stack->has_had_gap && follower->is_ending)
			join_in_mid_run(follower, stack, item->branches);
		take_branches(follower, stack, item);
		break;
	case TIMELINE_BOUNDARY:
		take_boundary(follower, stack, item->branches);
		break;
	case TIMELINE_UNRECORDED_SYSCALL:
		call_stack_emit(stack, FLOW_SYSCALL, item->branches);
		break;
	case TIMELINE_SYSCALL:
		if (follower->is_sampled &&
		    (item->syscall->stack.words || item->syscall->stack.is_cut)) {
			call_stack_match_sample(stack, &item->syscall->stack, follower->time);
			note_sample(follower, stack);
		}
		emit(follower, stack, FLOW_SYSCALL)->syscall =
			flow_batch_keep_syscall(follower->output.batch, item->syscall);
		break;
	case TIMELINE_SYSCALL_EXIT:
		if (follower->output.wants_raw || item->syscall->is_resumed)
			emit(follower, stack, FLOW_SYSCALL_EXIT)->syscall =
				flow_batch_keep_syscall(follower->output.batch, item->syscall);
		break;
	case TIMELINE_GAP:
		follower->output.switches_lost += item->gap.extent == GAP_IN_RECORDS;
		call_stack_add_gap(stack, &item->gap, follower->time);
		break;
	case TIMELINE_FORK:
		take_fork(follower, stack, item);
		break;
	case TIMELINE_EXEC:
		take_exec(follower, stack, item);
		break;
	case TIMELINE_EXIT:
		take_exit(follower, stack);
		break;
	case TIMELINE_SIGNAL:
		emit(follower, stack, FLOW_SIGNAL)->signal = flow_batch_keep_copy(
			follower->output.batch, &item->signal, sizeof(item->signal));
		break;
	case TIMELINE_SNAPSHOT:
		emit(follower, stack, FLOW_SNAPSHOT)->cause = flow_batch_keep_copy(
			follower->output.batch, item->cause, strlen(item->cause) + 1);
		break;
	case TIMELINE_STACK:
		call_stack_start_from_sample(stack, &item->stack, follower->time);
		note_sample(follower, stack);
		break;
	case TIMELINE_IDLE:
		break;
	}
}

void follower_finish(struct follower *follower)
{
	for (guint i = 0; i < follower->stacks->len; i++) {
		if (follower->stacks->pdata[i])
			close_all(follower, follower->stacks->pdata[i]);
	}
}
