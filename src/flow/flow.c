#include "flow/flow.h"

#include "flow/boundaries.h"
#include "flow/branches.h"
#include "flow/call_sites.h"
#include "flow/fibers.h"
#include "flow/hindsight.h"
#include "flow/inlining.h"
#include "flow/samples.h"
#include "flow/sieve.h"
#include "flow/tail.h"
#include "flow/window.h"

enum {
	/* Small enough that a batch and its text stay in the cache. */
	BATCH_EVENTS = 2048,
	/* A batch is held open this long for a call through a stub to reach its function. */
	MAX_BATCH_EVENTS = 1 << 16,
	BRANCHES_AT_ONCE = 256,
	ENDING_GROWTH = 4,
};

struct flow {
	struct timeline *timeline;
	bool owns_timeline;
	struct flow_filter filter;
	/* Each is NULL unless the filter needs it. */
	struct sieve *sieve;
	struct window *window;
	struct tail *tail;
	uint64_t start_time;
	bool has_started, has_shown_any;
	/* Frames come from the stacks of syscalls, for want of a trace. */
	bool is_sampled;
	struct flow_output output;
	bool wants_lines;
	struct call_sites *sites; /* NULL unless lines or inlined functions are wanted */
	GPtrArray
		*stacks; /* by thread index; NULL before a thread's first item and after its last */
	struct timeline_item rest; /* branches that the last batch had no room for */
	uint64_t time;
	bool has_ended;
};

static void destroy_stack(void *stack)
{
	if (stack)
		call_stack_deinit(stack);
	g_free(stack);
}

static struct flow *create(struct timeline *timeline, const struct flow_options *options)
{
	struct flow *flow = g_new(struct flow, 1);
	*flow = (struct flow){
		.timeline = timeline,
		.filter = options->filter,
		.tail = options->filter.last ? tail_create(options->filter.last) : NULL,
		.is_sampled = !timeline_facts(timeline)->has_branches,
		.output.wants_raw = options->wants_raw,
		.output.counts_instructions = timeline_facts(timeline)->counts_instructions,
		.output.is_filtered = timeline_facts(timeline)->is_filtered,
		.output.fibers = fibers_create(),
		.stacks = g_ptr_array_new_with_free_func(destroy_stack),
		.wants_lines = options->wants_lines,
	};
	flow->output.finds_sites = options->wants_lines || options->wants_inlined;
	if (flow->output.finds_sites)
		flow->sites = call_sites_create();
	if (options->wants_inlined)
		flow->output.inlining = inlining_create(flow->output.counts_instructions);
	return flow;
}

static void scout(void *context)
{
	const struct flow *flow = context;
	g_autoptr(Timeline) timeline = timeline_create_again(flow->timeline);
	g_autoptr(Flow) ahead = create(timeline, &(struct flow_options){ 0 });
	ahead->output.hindsight = flow->output.hindsight;
	ahead->output.is_scouting = true;
	struct flow_batch batch = { 0 };
	while (flow_next(ahead, &batch))
		continue;
	flow_batch_deinit(&batch);
}

static struct flow *create_filtered(struct timeline *timeline, const struct flow_options *options)
{
	struct flow *flow = create(timeline, options);
	flow->sieve =
		sieve_create(&flow->filter, !flow->is_sampled && !flow->output.counts_instructions);
	flow->output.hindsight = hindsight_create(scout, flow);
	return flow;
}

/* A scout finds it without looking ahead through the whole recording. */
static uint64_t find_start_time(const struct timeline *whole, const struct flow_options *options)
{
	g_autoptr(Timeline) timeline = timeline_create_again(whole);
	g_autoptr(Flow) flow =
		create(timeline, &(struct flow_options){ .wants_raw = options->wants_raw });
	flow->output.hindsight = hindsight_create(NULL, NULL);
	flow->output.is_scouting = true;
	struct flow_batch batch = { 0 };
	while (!flow->has_started && flow_next(flow, &batch))
		continue;
	flow_batch_deinit(&batch);
	hindsight_destroy(flow->output.hindsight);
	return flow->start_time;
}

static bool needs_only_ending(const struct timeline_facts *facts,
			      const struct flow_options *options)
{
	const struct flow_filter *filter = &options->filter;
	return options->ending_size && filter->last && !flow_filter_is_selective(filter) &&
	       !filter->start_time && !filter->end_time && !facts->is_filtered &&
	       !facts->counts_instructions;
}

/* A flow whose tail is already filled from the end of the trace, or NULL if all must be read. */
static struct flow *create_from_ending(const struct timeline *whole,
				       const struct flow_options *options)
{
	struct timeline *ending;
	for (uint64_t size = options->ending_size; (ending = timeline_create_ending(whole, size));
	     size *= ENDING_GROWTH) {
		g_autoptr(Flow) flow = create_filtered(ending, options);
		flow->owns_timeline = true;
		struct flow_batch batch = { 0 };
		while (!flow->has_ended)
			flow_next(flow, &batch);
		flow_batch_deinit(&batch);
		if (tail_has_margin(flow->tail)) {
			flow->start_time = find_start_time(whole, options);
			return g_steal_pointer(&flow);
		}
	}
	return NULL;
}

struct flow *flow_create(struct timeline *timeline, const struct flow_options *options)
{
	struct flow *flow = needs_only_ending(timeline_facts(timeline), options)
				    ? create_from_ending(timeline, options)
				    : NULL;
	return flow ? flow : create_filtered(timeline, options);
}

void flow_destroy(struct flow *flow)
{
	if (!flow)
		return;
	gap_totals_deinit(&flow->output.gaps);
	fibers_destroy(flow->output.fibers);
	sieve_destroy(flow->sieve);
	window_destroy(flow->window);
	tail_destroy(flow->tail);
	inlining_destroy(flow->output.inlining);
	call_sites_destroy(flow->sites);
	if (!flow->output.is_scouting)
		hindsight_destroy(flow->output.hindsight);
	g_ptr_array_unref(flow->stacks);
	if (flow->owns_timeline)
		timeline_destroy(flow->timeline);
	g_free(flow);
}

static struct call_stack *stack_of(struct flow *flow, const struct thread *thread)
{
	if (thread->index >= flow->stacks->len)
		g_ptr_array_set_size(flow->stacks, (int)thread->index + 1);
	struct call_stack **stack = (struct call_stack **)&flow->stacks->pdata[thread->index];
	if (!*stack) {
		*stack = g_new(struct call_stack, 1);
		**stack = (struct call_stack){ .output = &flow->output,
					       .thread = thread,
					       .is_stale = true,
					       .has_run = timeline_is_ending(flow->timeline) };
	}
	return *stack;
}

static void close_all(struct flow *flow, struct call_stack *stack)
{
	const struct branch moment = { .time = flow->time };
	call_stack_close_to(stack, 0, &moment, FRAME_INFERRED);
	call_stack_forget_resumption(stack);
}

static struct flow_event *emit(struct flow *flow, struct call_stack *stack, enum flow_type type)
{
	const struct branch moment = { .time = flow->time };
	return call_stack_emit(stack, type, &moment);
}

static void take_branches(struct flow *flow, struct call_stack *stack,
			  const struct timeline_item *item)
{
	size_t count = MIN(item->count, BRANCHES_AT_ONCE);
	/* Keep a leaf's call and return together, so that the batch can end after them. */
	while (count < item->count && item->branches[count - 1].kind != BRANCH_RETURN &&
	       count < (size_t)2 * BRANCHES_AT_ONCE)
		count++;
	call_stack_follow(stack, item->branches, count);
	flow->time = item->branches[count - 1].time;
	flow->rest = *item;
	flow->rest.branches += count;
	flow->rest.count -= count;
}

static void begin_at_root(struct call_stack *stack)
{
	stack->is_rooted = true;
	stack->is_stale = stack->has_run = false;
}

static void take_fork(struct flow *flow, struct call_stack *stack, const struct timeline_item *item)
{
	const struct call_stack *parent = stack_of(flow, item->parent);
	emit(flow, stack, FLOW_FORK)->parent = item->parent->identity;
	begin_at_root(stack);
	if (flow->is_sampled || item->parent->process == item->thread->process)
		return;
	call_stack_reopen(stack, parent->frames, parent->depth,
			  &(struct branch){ .time = flow->time }, FRAME_INFERRED);
	g_clear_pointer(&stack->jump_points, g_array_unref);
	stack->jump_points = parent->jump_points ? g_array_copy(parent->jump_points) : NULL;
	stack->is_outside = parent->is_outside;
	/* The child may return from frames that its parent never does. */
	stack->is_rooted = parent->is_rooted;
	stack->is_stale = stack->has_run = parent->is_stale || !parent->is_rooted;
	if (flow->output.is_filtered) {
		stack->is_stale = parent->is_stale;
		stack->has_run = false;
	}
}

static void take_exec(struct flow *flow, struct call_stack *stack, const struct timeline_item *item)
{
	if (item->parent)
		close_all(flow, stack_of(flow, item->parent));
	close_all(flow, stack);
	begin_at_root(stack);
	g_clear_pointer(&stack->jump_points, g_array_unref);
	fibers_forget_process(flow->output.fibers, item->thread->process);
	emit(flow, stack, FLOW_EXEC);
}

static void take_exit(struct flow *flow, struct call_stack *stack)
{
	close_all(flow, stack);
	emit(flow, stack, FLOW_EXIT)->wait_status = stack->thread->wait_status;
	if (stack->thread->identity->tid == stack->thread->identity->pid)
		fibers_forget_process(flow->output.fibers, stack->thread->process);
	flow->stacks->pdata[stack->thread->index] = NULL;
	destroy_stack(stack);
}

/* The thread is at `branch->to`, where no crossing has led. */
static void note_arrival(struct flow *flow, struct call_stack *stack, const struct branch *branch,
			 bool is_inferred)
{
	if (!flow->output.inlining)
		return;
	const struct source_place *place = call_sites_find(flow->sites, stack->thread, branch->to);
	inlining_note(flow->output.inlining, stack, branch, place ? place->scope : NULL,
		      is_inferred);
}

static void note_sample(struct flow *flow, struct call_stack *stack)
{
	note_arrival(flow, stack,
		     &(struct branch){ .to = stack->sampled_address, .time = flow->time }, true);
}

static void take_boundary(struct flow *flow, struct call_stack *stack, const struct branch *branch)
{
	bool was_stale = stack->is_stale;
	call_stack_cross_boundary(stack, branch);
	if (branch->kind == BRANCH_ENABLE || branch->kind == BRANCH_SYNC ||
	    branch->kind == BRANCH_ASYNC)
		note_arrival(flow, stack, branch, was_stale);
}

/* An ending begins between two branches, where the trace has no boundary of its own. */
static void join_in_mid_run(struct flow *flow, struct call_stack *stack, const struct branch *next)
{
	const struct branch sync = { .kind = BRANCH_SYNC,
				     .time = next->time,
				     .to = next->from,
				     .to_owner = next->from_owner };
	take_boundary(flow, stack, &sync);
}

static void take_item(struct flow *flow, const struct timeline_item *item)
{
	struct call_stack *stack = stack_of(flow, item->thread);
	stack->cpu = (int16_t)item->cpu;
	flow->time = MAX(flow->time, item->time);
	switch (item->type) {
	case TIMELINE_BRANCHES:
		if (stack->is_stale && !stack->has_had_gap && timeline_is_ending(flow->timeline))
			join_in_mid_run(flow, stack, item->branches);
		take_branches(flow, stack, item);
		break;
	case TIMELINE_BOUNDARY:
		take_boundary(flow, stack, item->branches);
		break;
	case TIMELINE_UNRECORDED_SYSCALL:
		call_stack_emit(stack, FLOW_SYSCALL, item->branches);
		break;
	case TIMELINE_SYSCALL:
		if (flow->is_sampled &&
		    (item->syscall->stack.words || item->syscall->stack.is_cut)) {
			call_stack_match_sample(stack, &item->syscall->stack, flow->time);
			note_sample(flow, stack);
		}
		emit(flow, stack, FLOW_SYSCALL)->syscall =
			flow_batch_keep_syscall(flow->output.batch, item->syscall);
		break;
	case TIMELINE_SYSCALL_EXIT:
		if (flow->output.wants_raw || item->syscall->is_resumed)
			emit(flow, stack, FLOW_SYSCALL_EXIT)->syscall =
				flow_batch_keep_syscall(flow->output.batch, item->syscall);
		break;
	case TIMELINE_GAP:
		flow->output.switches_lost += item->gap.extent == GAP_IN_RECORDS;
		call_stack_add_gap(stack, &item->gap, flow->time);
		break;
	case TIMELINE_FORK:
		take_fork(flow, stack, item);
		break;
	case TIMELINE_EXEC:
		take_exec(flow, stack, item);
		break;
	case TIMELINE_EXIT:
		take_exit(flow, stack);
		break;
	case TIMELINE_SIGNAL:
		emit(flow, stack, FLOW_SIGNAL)->signal = flow_batch_keep_copy(
			flow->output.batch, &item->signal, sizeof(item->signal));
		break;
	case TIMELINE_SNAPSHOT:
		emit(flow, stack, FLOW_SNAPSHOT)->cause = flow_batch_keep_copy(
			flow->output.batch, item->cause, strlen(item->cause) + 1);
		break;
	case TIMELINE_STACK:
		call_stack_start_from_sample(stack, &item->stack, flow->time);
		note_sample(flow, stack);
		break;
	case TIMELINE_IDLE:
		break;
	}
}

static bool is_full(const struct flow_output *output)
{
	const struct flow_batch *batch = output->batch;
	size_t count = batch->count + (output->inlining ? inlining_pending(output->inlining) : 0);
	count += batch->brief_count;
	if (count < BATCH_EVENTS)
		return false;
	return count >= MAX_BATCH_EVENTS || !batch->count ||
	       (!output->unnamed_events && batch->events[batch->count - 1].type != FLOW_CALL);
}

static void finish(struct flow *flow)
{
	for (guint i = 0; i < flow->stacks->len; i++) {
		if (flow->stacks->pdata[i])
			close_all(flow, flow->stacks->pdata[i]);
	}
	flow->has_ended = true;
}

static void add_inlined(struct flow *flow, struct flow_batch *batch)
{
	inlining_apply(flow->output.inlining, batch);
	if (flow->has_ended)
		inlining_finish(flow->output.inlining, batch, flow->time);
	for (size_t i = 0; !flow->wants_lines && i < batch->count; i++) {
		if (batch->events[i].type == FLOW_CALL)
			batch->events[i].site = NULL;
	}
}

/* A time that lies after the recording's start is taken to be on its clock, as perf takes it. */
static uint64_t moment_of(const struct flow *flow, uint64_t time)
{
	return time >= flow->start_time ? time : flow->start_time + time;
}

static void apply_filter(struct flow *flow, struct flow_batch *batch)
{
	const struct flow_filter *filter = &flow->filter;
	if (!flow->has_started && batch->count) {
		flow->has_started = true;
		flow->start_time = batch->events[0].time;
		if (filter->start_time || filter->end_time)
			flow->window = window_create(
				moment_of(flow, filter->start_time),
				filter->end_time ? moment_of(flow, filter->end_time) : UINT64_MAX);
	}
	if (flow->sieve)
		sieve_apply(flow->sieve, batch);
	if (flow->window)
		window_apply(flow->window, batch);
	flow->has_shown_any |= batch->count > 0;
}

static bool next_batch(struct flow *flow, struct flow_batch *batch)
{
	flow_batch_clear(batch);
	if (flow->has_ended)
		return false;
	flow->output.batch = batch;
	flow->output.unnamed_events = 0;
	while (!flow->has_ended && !batch->is_urgent && !is_full(&flow->output)) {
		struct timeline_item item = flow->rest;
		size_t first = batch->count;
		if (!item.count && !timeline_next(flow->timeline, &item))
			finish(flow);
		else if (item.type == TIMELINE_IDLE)
			batch->is_urgent = true;
		else
			take_item(flow, &item);
		if (flow->sites)
			call_sites_fill(flow->sites, item.thread, batch, first);
	}
	flow->output.first_event += batch->count;
	if (flow->output.inlining)
		add_inlined(flow, batch);
	apply_filter(flow, batch);
	return true;
}

bool flow_next(struct flow *flow, struct flow_batch *batch)
{
	if (!flow->tail)
		return next_batch(flow, batch);
	if (!next_batch(flow, batch))
		return tail_next(flow->tail, batch);
	tail_add(flow->tail, batch);
	return true;
}

bool flow_was_filtered_away(const struct flow *flow)
{
	return flow->has_started && !flow->has_shown_any;
}

uint64_t flow_start_time(const struct flow *flow)
{
	return flow->start_time;
}

void flow_list_source_problems(const struct flow *flow, GPtrArray *lines)
{
	if (flow->sites)
		call_sites_list_problems(flow->sites, lines);
}

const struct gap_totals *flow_gap_totals(const struct flow *flow)
{
	return &flow->output.gaps;
}

char *flow_explain_miss(const struct flow *flow)
{
	return sieve_explain_miss(flow->sieve);
}
