#include "flow/stack_builder.h"

#include "flow/boundaries.h"
#include "flow/branches.h"
#include "flow/fibers.h"
#include "flow/frame_values.h"
#include "flow/inlining.h"
#include "flow/nonlocal.h"
#include "flow/samples.h"

enum { BRANCHES_AT_ONCE = 256, LISTED_AT_ONCE = 2048 };

static void destroy_stack(void *stack)
{
	if (stack)
		call_stack_deinit(stack);
	g_free(stack);
}

void stack_builder_init(struct stack_builder *builder, const struct timeline *timeline,
			const struct flow_options *options)
{
	const struct timeline_facts *facts = timeline_facts(timeline);
	*builder = (struct stack_builder){
		.is_sampled = !facts->has_branches,
		.is_ending = timeline_is_ending(timeline),
		.least_off_cpu = options->least_off_cpu,
		.output.wants_raw = options->wants_raw,
		.output.counts_instructions = facts->counts_instructions,
		.output.is_filtered = facts->is_filtered,
		.output.finds_sites = options->wants_lines || options->wants_inlined,
		.output.lists_calls = facts->lists_brief_calls,
		.output.fibers = fibers_create(),
		.stacks = g_ptr_array_new_with_free_func(destroy_stack),
	};
	builder->output.stacks = builder->stacks;
	if (builder->output.finds_sites)
		builder->sites = call_sites_create();
	if (options->wants_inlined)
		builder->output.inlining =
			inlining_create(facts->counts_instructions, facts->lists_brief_calls);
}

void stack_builder_deinit(struct stack_builder *builder)
{
	gap_totals_deinit(&builder->output.gaps);
	g_clear_pointer(&builder->output.prototype_owners, g_hash_table_unref);
	fibers_destroy(builder->output.fibers);
	inlining_destroy(builder->output.inlining);
	call_sites_destroy(builder->sites);
	g_ptr_array_unref(builder->stacks);
}

static inline struct call_stack *stack_of(struct stack_builder *builder,
					  const struct recorded_thread *thread)
{
	if (thread->index >= builder->stacks->len)
		g_ptr_array_set_size(builder->stacks, (int)thread->index + 1);
	struct call_stack **stack = (struct call_stack **)&builder->stacks->pdata[thread->index];
	if (!*stack) {
		*stack = g_new(struct call_stack, 1);
		**stack = (struct call_stack){ .output = &builder->output,
					       .thread = thread,
					       .is_stale = true,
					       .has_run = builder->is_ending };
	}
	return *stack;
}

static void close_all(struct stack_builder *builder, struct call_stack *stack)
{
	call_stack_close_inferred(stack, 0, builder->time);
	call_stack_forget_resumption(stack);
	stack->doubt.depth = 0;
}

static inline struct flow_event *emit(struct stack_builder *builder, struct call_stack *stack,
				      enum flow_type type)
{
	return call_stack_emit(stack, type, &(struct branch){ .time = builder->time });
}

static void take_branches(struct stack_builder *builder, struct call_stack *stack,
			  const struct timeline_item *item)
{
	size_t usual = builder->output.lists_calls ? LISTED_AT_ONCE : BRANCHES_AT_ONCE;
	size_t count = MIN(item->count, usual);
	/* Keep a leaf's call and return together, so that the batch can end after them. */
	while (count < item->count && item->branches[count - 1].kind != BRANCH_RETURN &&
	       count < 2 * usual)
		count++;
	call_stack_follow(stack, item->branches, count);
	builder->time = item->branches[count - 1].time;
	builder->rest = *item;
	builder->rest.branches += count;
	builder->rest.count -= count;
}

static void begin_at_root(struct call_stack *stack)
{
	stack->is_rooted = true;
	stack->is_stale = stack->has_run = false;
}

static void take_fork(struct stack_builder *builder, struct call_stack *stack,
		      const struct timeline_item *item)
{
	const struct call_stack *parent = stack_of(builder, item->parent);
	emit(builder, stack, FLOW_FORK)->parent = item->parent->identity;
	begin_at_root(stack);
	if (builder->is_sampled || item->parent->process == item->thread->process)
		return;
	call_stack_reopen(stack, parent->frames, parent->depth,
			  &(struct branch){ .time = builder->time }, FRAME_INFERRED);
	g_clear_pointer(&stack->jump_points, g_array_unref);
	stack->jump_points = parent->jump_points ? g_array_copy(parent->jump_points) : NULL;
	stack->is_outside = parent->is_outside;
	/* The child may return from frames that its parent never does. */
	stack->is_rooted = parent->is_rooted;
	stack->is_stale = stack->has_run = parent->is_stale || !parent->is_rooted;
	if (builder->output.is_filtered) {
		stack->is_stale = parent->is_stale;
		stack->has_run = false;
	}
}

static void take_exec(struct stack_builder *builder, struct call_stack *stack,
		      const struct timeline_item *item)
{
	if (item->parent)
		close_all(builder, stack_of(builder, item->parent));
	close_all(builder, stack);
	begin_at_root(stack);
	stack->is_untranslated = false;
	g_clear_pointer(&stack->jump_points, g_array_unref);
	fibers_forget_process(builder->output.fibers, item->thread->process);
	emit(builder, stack, FLOW_EXEC);
}

static void take_exit(struct stack_builder *builder, struct call_stack *stack)
{
	close_all(builder, stack);
	if (stack->thread->is_loading)
		call_stack_add_gap(stack, &(struct gap){ GAP_HIDDEN, GAP_IN_TRACE }, builder->time);
	else
		emit(builder, stack, FLOW_EXIT)->wait_status = stack->thread->wait_status;
	if (stack->thread->identity->tid == stack->thread->identity->pid)
		fibers_forget_process(builder->output.fibers, stack->thread->process);
	builder->stacks->pdata[stack->thread->index] = NULL;
	destroy_stack(stack);
}

/* Tells the inlining stage that the thread is at `branch->to` without a BRANCH_CROSSING. */
static void note_arrival(struct stack_builder *builder, struct call_stack *stack,
			 const struct branch *branch, bool is_inferred)
{
	if (!builder->output.inlining)
		return;
	const struct source_place *place =
		call_sites_find(builder->sites, stack->thread, branch->to);
	inlining_note(builder->output.inlining, stack, branch, place ? place->scope : NULL,
		      is_inferred);
}

static inline void note_sample(struct stack_builder *builder, struct call_stack *stack)
{
	if (!builder->output.inlining)
		return;
	note_arrival(builder, stack,
		     &(struct branch){ .to = stack->sampled_address, .time = builder->time }, true);
}

static void take_boundary(struct stack_builder *builder, struct call_stack *stack,
			  const struct branch *branch)
{
	bool was_stale = stack->is_stale;
	call_stack_cross_boundary(stack, branch);
	if (branch->kind == BRANCH_ENABLE || branch->kind == BRANCH_SYNC ||
	    branch->kind == BRANCH_ASYNC)
		note_arrival(builder, stack, branch, was_stale);
}

/* timeline_create_ending() starts between two branches, so make up the missing sync point. */
static void join_in_mid_run(struct stack_builder *builder, struct call_stack *stack,
			    const struct branch *next)
{
	const struct branch sync = { .kind = BRANCH_SYNC,
				     .time = next->time,
				     .to = next->from,
				     .to_owner = next->from_owner };
	take_boundary(builder, stack, &sync);
}

/* Opens the frames in which a thread was found, unless its trace has begun. */
static void take_found_stack(struct stack_builder *builder, struct call_stack *stack,
			     const struct stack_sample *sample, bool is_in_syscall)
{
	if (!sample->size || (!builder->is_sampled && (stack->has_run || stack->depth)))
		return;
	if (is_in_syscall)
		call_stack_match_sample(stack, sample, builder->time);
	else
		call_stack_start_from_sample(stack, sample, builder->time);
	note_sample(builder, stack);
	stack->is_rooted = !sample->is_cut && !builder->output.is_filtered;
	stack->is_stale = !stack->is_rooted;
}

/* It changes no stack, and is left out for a thread that has shown nothing else. */
static void take_off_cpu(struct stack_builder *builder, const struct timeline_item *item)
{
	uint32_t index = item->thread->index;
	struct call_stack *stack =
		index < builder->stacks->len ? builder->stacks->pdata[index] : NULL;
	if (!stack || !builder->least_off_cpu || item->off_cpu.duration < builder->least_off_cpu)
		return;
	struct flow_event *event =
		call_stack_emit(stack, FLOW_OFF_CPU, &(struct branch){ .time = item->time });
	event->duration = item->off_cpu.duration;
	event->is_preempted = item->off_cpu.is_preempted;
}

void stack_builder_take(struct stack_builder *builder, const struct timeline_item *item)
{
	if (item->type == TIMELINE_OFF_CPU) {
		take_off_cpu(builder, item);
		return;
	}
	struct call_stack *stack = stack_of(builder, item->thread);
	stack->cpu = (int16_t)item->cpu;
	builder->time = MAX(builder->time, item->time);
	builder->output.switches_lost += item->follows_skipped_trace;
	stack->doubt.next_event = builder->output.first_event + builder->output.batch->count;
	switch (item->type) {
	case TIMELINE_BRANCHES:
		if (stack->is_stale && !stack->has_had_gap && builder->is_ending)
			join_in_mid_run(builder, stack, item->branches);
		take_branches(builder, stack, item);
		break;
	case TIMELINE_BOUNDARY:
		take_boundary(builder, stack, item->branches);
		break;
	case TIMELINE_UNRECORDED_SYSCALL:
		call_stack_emit(stack, FLOW_SYSCALL, item->branches);
		break;
	case TIMELINE_SYSCALL:
		if ((builder->is_sampled || stack->is_untranslated) &&
		    (item->syscall->stack.words || item->syscall->stack.is_cut)) {
			call_stack_match_sample(stack, &item->syscall->stack, builder->time);
			note_sample(builder, stack);
		} else if (item->syscall->began_earlier) {
			take_found_stack(builder, stack, &item->syscall->stack, true);
		} else if ((builder->is_sampled || stack->is_untranslated) &&
			   !item->syscall->call.has_args) {
			/* Only an entry has a stack, and the open frames are an earlier call's. */
			close_all(builder, stack);
		}
		emit(builder, stack, FLOW_SYSCALL)->syscall =
			flow_batch_keep_syscall(builder->output.batch, item->syscall);
		break;
	case TIMELINE_SYSCALL_EXIT:
		if (builder->output.wants_raw || item->syscall->is_resumed)
			emit(builder, stack, FLOW_SYSCALL_EXIT)->syscall =
				flow_batch_keep_syscall(builder->output.batch, item->syscall);
		break;
	case TIMELINE_GAP:
		builder->output.switches_lost += item->gap.extent == GAP_IN_RECORDS;
		call_stack_add_gap(stack, &item->gap, builder->time);
		stack->is_untranslated |= item->gap.reason == GAP_UNTRANSLATED;
		break;
	case TIMELINE_FORK:
		take_fork(builder, stack, item);
		break;
	case TIMELINE_EXEC:
		take_exec(builder, stack, item);
		break;
	case TIMELINE_EXIT:
		take_exit(builder, stack);
		return;
	case TIMELINE_SIGNAL:
		emit(builder, stack, FLOW_SIGNAL)->signal = flow_batch_keep_copy(
			builder->output.batch, &item->signal, sizeof(item->signal));
		break;
	case TIMELINE_SNAPSHOT:
		emit(builder, stack, FLOW_SNAPSHOT)->cause = flow_batch_keep_copy(
			builder->output.batch, item->cause, strlen(item->cause) + 1);
		break;
	case TIMELINE_STACK:
		call_stack_start_from_sample(stack, &item->stack, builder->time);
		note_sample(builder, stack);
		break;
	case TIMELINE_FOUND:
		take_found_stack(builder, stack, &item->found.stack, false);
		emit(builder, stack, FLOW_FOUND)->state = item->found.state;
		break;
	case TIMELINE_OVERHEAD:
		call_stack_add_overhead(stack, item->overhead, builder->time);
		return;
	case TIMELINE_STACK_MOVE:
		nonlocal_take_move(stack, &item->move, builder->time);
		break;
	case TIMELINE_VALUES:
		frame_values_take(stack, item->values);
		break;
	case TIMELINE_OFF_CPU:
	case TIMELINE_IDLE:
		break;
	}
	if (stack->doubt.depth)
		nonlocal_mark_doubted(stack);
	stack->last_clock = builder->time - stack->overhead;
}

void stack_builder_finish(struct stack_builder *builder)
{
	for (guint i = 0; i < builder->stacks->len; i++) {
		if (builder->stacks->pdata[i])
			close_all(builder, builder->stacks->pdata[i]);
	}
}
