#include "flow/flow.h"

#include "flow/event_filter.h"
#include "flow/file_uses.h"
#include "flow/inlining.h"
#include "flow/last_events.h"
#include "flow/lookahead.h"
#include "flow/runtime_hints.h"
#include "flow/stack_builder.h"
#include "flow/tail_calls.h"
#include "flow/time_window.h"

enum {
	/* Small enough that a batch and its text stay in the cache. */
	BATCH_EVENTS = 2048,
	/* A batch is held open this long for a call through a stub to reach its function. */
	MAX_BATCH_EVENTS = 1 << 16,
	/* Live, it is held open through this many idle moments. */
	MAX_IDLES = 10,
	ENDING_GROWTH = 4,
};

struct flow {
	struct timeline *timeline;
	bool owns_timeline;
	struct flow_filter filter;
	struct tail_calls *tail_calls; /* NULL if neither the view nor the filter nests them */
	/* Each is NULL unless the filter needs it. */
	struct event_filter *event_filter;
	struct time_window *window;
	struct last_events *last;
	uint64_t start_time;
	bool has_started, has_shown_any;
	struct stack_builder builder;
	struct runtime_hints hints;
	struct file_uses *files; /* NULL unless wanted */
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
		.last = options->filter.last ? last_events_create(options->filter.last) : NULL,
		.wants_lines = options->wants_lines,
		.files = options->wants_files ? file_uses_create() : NULL,
	};
	stack_builder_init(&flow->builder, timeline, options);
	return flow;
}

/* Follows the recording again to its end, or to its first event. Returns that event's time. */
static uint64_t run_lookahead(const struct timeline *first, struct lookahead *lookahead,
			      bool wants_raw, bool stops_at_start)
{
	g_autoptr(Timeline) timeline = timeline_create_again(first);
	g_autoptr(Flow) flow = create(timeline, &(struct flow_options){ .wants_raw = wants_raw });
	flow->builder.output.lookahead = lookahead;
	flow->builder.output.is_lookahead_pass = true;
	struct flow_batch batch = { 0 };
	while (!(stops_at_start && flow->has_started) && flow_next(flow, &batch))
		continue;
	flow_batch_deinit(&batch);
	return flow->start_time;
}

static void fill_lookahead(void *context)
{
	const struct flow *flow = context;
	run_lookahead(flow->timeline, flow->builder.output.lookahead, false, false);
}

static struct flow *create_filtered(struct timeline *timeline, const struct flow_options *options)
{
	struct flow *flow = create(timeline, options);
	flow->event_filter = event_filter_create(
		&flow->filter,
		!flow->builder.is_sampled && flow->builder.output.counts_instructions ==
						     flow->filter.slower_counts_instructions);
	if (!flow->builder.is_sampled && (!options->replaces_tail_callers || flow->event_filter))
		flow->tail_calls = tail_calls_create(options->replaces_tail_callers);
	flow->builder.output.lookahead =
		lookahead_create(timeline_facts(timeline)->is_live ? NULL : fill_lookahead, flow);
	return flow;
}

/* Runs as a look-ahead pass, since a normal one might first read the whole recording. */
static uint64_t find_start_time(const struct timeline *whole, const struct flow_options *options)
{
	struct lookahead *unused = lookahead_create(NULL, NULL);
	uint64_t time = run_lookahead(whole, unused, options->wants_raw, true);
	lookahead_destroy(unused);
	return time;
}

static bool needs_only_ending(const struct timeline_facts *facts,
			      const struct flow_options *options)
{
	const struct flow_filter *filter = &options->filter;
	return options->ending_size && filter->last && !flow_filter_is_selective(filter) &&
	       !filter->start_time && !filter->end_time && !facts->is_filtered &&
	       !options->wants_files && !facts->counts_instructions;
}

/* A flow that has read its last events from the end of the trace; NULL if all must be read. */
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
		if (last_events_has_margin(flow->last)) {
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
	tail_calls_destroy(flow->tail_calls);
	file_uses_destroy(flow->files);
	event_filter_destroy(flow->event_filter);
	time_window_destroy(flow->window);
	last_events_destroy(flow->last);
	if (!flow->builder.output.is_lookahead_pass)
		lookahead_destroy(flow->builder.output.lookahead);
	stack_builder_deinit(&flow->builder);
	if (flow->owns_timeline)
		timeline_destroy(flow->timeline);
	g_free(flow);
}

/* Not between the call and the return of a leaf, or before a stub has reached its function. */
static bool may_end_here(const struct flow_output *output)
{
	const struct flow_batch *batch = output->batch;
	return !batch->count ||
	       (!output->unnamed_events && batch->events[batch->count - 1].type != FLOW_CALL);
}

static bool is_full(const struct flow_output *output)
{
	const struct flow_batch *batch = output->batch;
	size_t count = batch->count + (output->inlining ? inlining_pending(output->inlining) : 0);
	count += batch->brief_count + batch->whole_count;
	if (count < BATCH_EVENTS)
		return false;
	return count >= MAX_BATCH_EVENTS || may_end_here(output);
}

static void finish(struct flow *flow)
{
	/* Closing that many frames would take as much memory again. */
	if (!flow->excess)
		stack_builder_finish(&flow->builder);
	flow->has_ended = true;
}

static void add_inlined(struct flow *flow, struct flow_batch *batch)
{
	inlining_apply(flow->builder.output.inlining, batch);
	if (flow->has_ended)
		inlining_finish(flow->builder.output.inlining, batch, flow->builder.time);
	for (size_t i = 0; !flow->wants_lines && i < batch->count; i++) {
		if (batch->events[i].type == FLOW_CALL)
			batch->events[i].site = NULL;
	}
}

/* A time that lies after the recording's start is taken to be on its clock, as perf takes it. */
static uint64_t absolute_time(const struct flow *flow, uint64_t time)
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
			flow->window = time_window_create(
				absolute_time(flow, filter->start_time),
				filter->end_time ? absolute_time(flow, filter->end_time)
						 : UINT64_MAX);
	}
	if (flow->event_filter)
		event_filter_apply(flow->event_filter, batch);
	if (flow->window)
		time_window_apply(flow->window, batch);
	flow->has_shown_any |= batch->count > 0;
}

static bool next_batch(struct flow *flow, struct flow_batch *batch)
{
	flow_batch_clear(batch);
	if (flow->has_ended)
		return false;
	struct flow_output *output = &flow->builder.output;
	output->batch = batch;
	output->unnamed_events = 0;
	unsigned idles = 0;
	bool awaits_values = false;
	while (!flow->has_ended && !batch->is_urgent && (awaits_values || !is_full(output))) {
		struct timeline_item item = flow->builder.rest;
		size_t first = batch->count;
		uint64_t events = output->first_event + first + output->omitted_events;
		flow->excess = stack_costs_find_excess(&output->costs, events);
		if (flow->excess || (!item.count && !timeline_next(flow->timeline, &item)))
			finish(flow);
		else if (item.type == TIMELINE_IDLE)
			idles++;
		else
			stack_builder_take(&flow->builder, &item);
		if (flow->builder.sites)
			call_sites_fill(flow->builder.sites, item.thread, batch, first);
		/* The results of a chain of tail calls come one after another. */
		if (item.type != TIMELINE_IDLE)
			awaits_values = item.type == TIMELINE_VALUES ||
					(item.may_precede_values && !flow->builder.rest.count);
		batch->is_urgent =
			idles && (idles >= MAX_IDLES || (!awaits_values && may_end_here(output)));
	}
	output->first_event += batch->count;
	if (output->inlining)
		add_inlined(flow, batch);
	if (flow->files)
		file_uses_apply(flow->files, batch);
	if (flow->tail_calls)
		tail_calls_nest(flow->tail_calls, batch);
	apply_filter(flow, batch);
	/* In a trace, generated code is a gap, which has advice of its own. */
	if (flow->builder.is_sampled)
		runtime_hints_add(&flow->hints, batch);
	return true;
}

bool flow_next(struct flow *flow, struct flow_batch *batch)
{
	if (!flow->last)
		return next_batch(flow, batch);
	if (!next_batch(flow, batch))
		return last_events_next(flow->last, batch);
	last_events_add(flow->last, batch);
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
	if (flow->builder.sites)
		call_sites_list_problems(flow->builder.sites, lines);
}

void flow_list_hints(const struct flow *flow, GPtrArray *lines)
{
	runtime_hints_list(&flow->hints, lines);
}

const struct gap_totals *flow_gap_totals(const struct flow *flow)
{
	return &flow->builder.output.gaps;
}

char *flow_explain_miss(const struct flow *flow)
{
	return event_filter_explain_miss(flow->event_filter);
}

void flow_list_misses(const struct flow *flow, GPtrArray *lines)
{
	event_filter_list_misses(flow->event_filter, lines);
}
