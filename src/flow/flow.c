#include "flow/flow.h"

#include "flow/follower.h"
#include "flow/hindsight.h"
#include "flow/inlining.h"
#include "flow/sieve.h"
#include "flow/tail.h"
#include "flow/window.h"

enum {
	/* Small enough that a batch and its text stay in the cache. */
	BATCH_EVENTS = 2048,
	/* A batch is held open this long for a call through a stub to reach its function. */
	MAX_BATCH_EVENTS = 1 << 16,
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
	struct follower follower;
	bool wants_lines;
	bool has_ended;
	/* Why it ended early, or NULL. */
	const char *excess;
};

static struct flow *create(struct timeline *timeline, const struct flow_options *options)
{
	struct flow *flow = g_new(struct flow, 1);
	*flow = (struct flow){
		.timeline = timeline,
		.filter = options->filter,
		.tail = options->filter.last ? tail_create(options->filter.last) : NULL,
		.wants_lines = options->wants_lines,
	};
	follower_init(&flow->follower, timeline, options);
	return flow;
}

static void scout(void *context)
{
	const struct flow *flow = context;
	g_autoptr(Timeline) timeline = timeline_create_again(flow->timeline);
	g_autoptr(Flow) ahead = create(timeline, &(struct flow_options){ 0 });
	ahead->follower.output.hindsight = flow->follower.output.hindsight;
	ahead->follower.output.is_scouting = true;
	struct flow_batch batch = { 0 };
	while (flow_next(ahead, &batch))
		continue;
	flow_batch_deinit(&batch);
}

static struct flow *create_filtered(struct timeline *timeline, const struct flow_options *options)
{
	struct flow *flow = create(timeline, options);
	flow->sieve =
		sieve_create(&flow->filter, !flow->follower.is_sampled &&
						    !flow->follower.output.counts_instructions);
	flow->follower.output.hindsight = hindsight_create(scout, flow);
	return flow;
}

/* A scout finds it without looking ahead through the whole recording. */
static uint64_t find_start_time(const struct timeline *whole, const struct flow_options *options)
{
	g_autoptr(Timeline) timeline = timeline_create_again(whole);
	g_autoptr(Flow) flow =
		create(timeline, &(struct flow_options){ .wants_raw = options->wants_raw });
	flow->follower.output.hindsight = hindsight_create(NULL, NULL);
	flow->follower.output.is_scouting = true;
	struct flow_batch batch = { 0 };
	while (!flow->has_started && flow_next(flow, &batch))
		continue;
	flow_batch_deinit(&batch);
	hindsight_destroy(flow->follower.output.hindsight);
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
	sieve_destroy(flow->sieve);
	window_destroy(flow->window);
	tail_destroy(flow->tail);
	if (!flow->follower.output.is_scouting)
		hindsight_destroy(flow->follower.output.hindsight);
	follower_deinit(&flow->follower);
	if (flow->owns_timeline)
		timeline_destroy(flow->timeline);
	g_free(flow);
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
	/* Closing that many frames would take as much memory again. */
	if (!flow->excess)
		follower_finish(&flow->follower);
	flow->has_ended = true;
}

static void add_inlined(struct flow *flow, struct flow_batch *batch)
{
	inlining_apply(flow->follower.output.inlining, batch);
	if (flow->has_ended)
		inlining_finish(flow->follower.output.inlining, batch, flow->follower.time);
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
	flow->follower.output.batch = batch;
	flow->follower.output.unnamed_events = 0;
	while (!flow->has_ended && !batch->is_urgent && !is_full(&flow->follower.output)) {
		struct timeline_item item = flow->follower.rest;
		size_t first = batch->count;
		flow->excess = stack_costs_find_excess(&flow->follower.output.costs,
						       flow_output_clock(&flow->follower.output));
		if (flow->excess || (!item.count && !timeline_next(flow->timeline, &item)))
			finish(flow);
		else if (item.type == TIMELINE_IDLE)
			batch->is_urgent = true;
		else
			follower_take(&flow->follower, &item);
		if (flow->follower.sites)
			call_sites_fill(flow->follower.sites, item.thread, batch, first);
	}
	flow->follower.output.first_event += batch->count;
	if (flow->follower.output.inlining)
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

const char *flow_excess(const struct flow *flow)
{
	return flow->excess;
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
	if (flow->follower.sites)
		call_sites_list_problems(flow->follower.sites, lines);
}

const struct gap_totals *flow_gap_totals(const struct flow *flow)
{
	return &flow->follower.output.gaps;
}

char *flow_explain_miss(const struct flow *flow)
{
	return sieve_explain_miss(flow->sieve);
}
