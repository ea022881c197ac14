#include "flow/time_window.h"

struct open_calls {
	/* The calls of its open frames. */
	struct flow_event *calls;
	uint32_t depth, capacity;
	/* How many outer frames are shown, and how many of those began before the window. */
	uint32_t shown, clipped;
	/* Of the last event inside the window. */
	uint64_t overhead;
};

struct time_window {
	uint64_t start, end;
	GHashTable *threads; /* by tid */
	struct open_calls *recent;
	int32_t recent_tid;
	struct flow_batch out;
};

static void destroy_open_calls(void *open)
{
	g_free(((struct open_calls *)open)->calls);
	g_free(open);
}

struct time_window *time_window_create(uint64_t start, uint64_t end)
{
	struct time_window *window = g_new(struct time_window, 1);
	*window =
		(struct time_window){ start, end,
				      g_hash_table_new_full(NULL, NULL, NULL, destroy_open_calls) };
	return window;
}

void time_window_destroy(struct time_window *window)
{
	if (!window)
		return;
	g_hash_table_unref(window->threads);
	flow_batch_deinit(&window->out);
	g_free(window);
}

static struct open_calls *open_calls_of(struct time_window *window, int32_t tid)
{
	if (window->recent && window->recent_tid == tid)
		return window->recent;
	window->recent_tid = tid;
	window->recent = g_hash_table_lookup(window->threads, GINT_TO_POINTER(tid));
	if (!window->recent) {
		window->recent = g_new0(struct open_calls, 1);
		g_hash_table_insert(window->threads, GINT_TO_POINTER(tid), window->recent);
	}
	return window->recent;
}

static void follow(struct open_calls *open, const struct flow_event *event)
{
	if (event->type == FLOW_RETURN && open->depth)
		open->depth--;
	if (event->type != FLOW_CALL)
		return;
	if (open->depth == open->capacity) {
		open->capacity = MAX(2 * open->capacity, 16);
		open->calls = g_renew(struct flow_event, open->calls, open->capacity);
	}
	open->calls[open->depth++] = *event;
}

static void add_edge(struct time_window *window, const struct flow_event *call, enum flow_type type,
		     uint64_t time, uint64_t overhead)
{
	struct flow_event *edge = flow_batch_add(&window->out);
	*edge = (struct flow_event){
		.time = time,
		.overhead = overhead,
		.thread = call->thread,
		.function = call->function,
		.depth = call->depth,
		.cpu = call->cpu,
		.type = (uint8_t)type,
		.kind = call->kind == FRAME_INLINE ? FRAME_INLINE : FRAME_INFERRED,
		.is_inferred_inline = call->kind == FRAME_INLINE,
	};
	if (type == FLOW_CALL)
		edge->site = call->site;
	else
		edge->duration = FLOW_NO_DURATION;
}

static void take_inside(struct time_window *window, struct open_calls *open,
			const struct flow_event *event)
{
	for (; open->shown < open->depth; open->clipped = ++open->shown)
		add_edge(window, &open->calls[open->shown], FLOW_CALL, event->time,
			 event->overhead);
	struct flow_event *shown = flow_batch_add(&window->out);
	*shown = *event;
	follow(open, event);
	open->shown = open->depth;
	open->overhead = event->overhead;
	if (open->clipped > open->depth) {
		open->clipped = open->depth;
		shown->duration = FLOW_NO_DURATION;
	}
}

static void take_outside(struct time_window *window, struct open_calls *open,
			 const struct flow_event *event)
{
	/* The thread's clock is no further at the window's end than at this later event. */
	uint64_t clock = MIN(window->end - open->overhead, flow_event_clock(event));
	while (open->shown)
		add_edge(window, &open->calls[--open->shown], FLOW_RETURN, window->end,
			 window->end - clock);
	follow(open, event);
	if (event->type == FLOW_GAP)
		*flow_batch_add(&window->out) = *event;
}

void time_window_apply(struct time_window *window, struct flow_batch *batch)
{
	window->out.count = 0;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		struct open_calls *open = open_calls_of(window, event->thread->tid);
		if (event->time <= window->end && (event->time >= window->start || open->shown))
			take_inside(window, open, event);
		else
			take_outside(window, open, event);
		if (event->type == FLOW_EXIT) {
			g_hash_table_remove(window->threads, GINT_TO_POINTER(event->thread->tid));
			window->recent = NULL;
		}
	}
	flow_batch_swap_events(batch, &window->out);
}

void time_window_skip(struct time_window *window, const struct flow_event *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		follow(open_calls_of(window, events[i].thread->tid), &events[i]);
}
