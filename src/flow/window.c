#include "flow/window.h"

struct windowed_thread {
	/* The calls of its open frames. */
	struct flow_event *calls;
	uint32_t depth, capacity;
	/* The outer frames that are shown, and those of them whose start is not. */
	uint32_t shown, clipped;
};

struct window {
	uint64_t start, end;
	GHashTable *threads; /* by tid */
	struct windowed_thread *recent;
	int32_t recent_tid;
	struct flow_batch out;
};

static void destroy_thread(void *thread)
{
	g_free(((struct windowed_thread *)thread)->calls);
	g_free(thread);
}

struct window *window_create(uint64_t start, uint64_t end)
{
	struct window *window = g_new(struct window, 1);
	*window = (struct window){ start, end,
				   g_hash_table_new_full(NULL, NULL, NULL, destroy_thread) };
	return window;
}

void window_destroy(struct window *window)
{
	if (!window)
		return;
	g_hash_table_unref(window->threads);
	flow_batch_deinit(&window->out);
	g_free(window);
}

static struct windowed_thread *thread_of(struct window *window, int32_t tid)
{
	if (window->recent && window->recent_tid == tid)
		return window->recent;
	window->recent_tid = tid;
	window->recent = g_hash_table_lookup(window->threads, GINT_TO_POINTER(tid));
	if (!window->recent) {
		window->recent = g_new0(struct windowed_thread, 1);
		g_hash_table_insert(window->threads, GINT_TO_POINTER(tid), window->recent);
	}
	return window->recent;
}

static void follow(struct windowed_thread *thread, const struct flow_event *event)
{
	if (event->type == FLOW_RETURN && thread->depth)
		thread->depth--;
	if (event->type != FLOW_CALL)
		return;
	if (thread->depth == thread->capacity) {
		thread->capacity = MAX(2 * thread->capacity, 16);
		thread->calls = g_renew(struct flow_event, thread->calls, thread->capacity);
	}
	thread->calls[thread->depth++] = *event;
}

static void add_edge(struct window *window, const struct flow_event *call, enum flow_type type,
		     uint64_t time)
{
	struct flow_event *edge = flow_batch_add(&window->out);
	*edge = (struct flow_event){
		.time = time,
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

static void take_inside(struct window *window, struct windowed_thread *thread,
			const struct flow_event *event)
{
	for (; thread->shown < thread->depth; thread->clipped = ++thread->shown)
		add_edge(window, &thread->calls[thread->shown], FLOW_CALL, event->time);
	struct flow_event *shown = flow_batch_add(&window->out);
	*shown = *event;
	follow(thread, event);
	thread->shown = thread->depth;
	if (thread->clipped > thread->depth) {
		thread->clipped = thread->depth;
		shown->duration = FLOW_NO_DURATION;
	}
}

static void take_outside(struct window *window, struct windowed_thread *thread,
			 const struct flow_event *event)
{
	while (thread->shown)
		add_edge(window, &thread->calls[--thread->shown], FLOW_RETURN, window->end);
	follow(thread, event);
	if (event->type == FLOW_GAP)
		*flow_batch_add(&window->out) = *event;
}

void window_apply(struct window *window, struct flow_batch *batch)
{
	window->out.count = 0;
	for (size_t i = 0; i < batch->count; i++) {
		const struct flow_event *event = &batch->events[i];
		struct windowed_thread *thread = thread_of(window, event->thread->tid);
		if (event->time <= window->end && (event->time >= window->start || thread->shown))
			take_inside(window, thread, event);
		else
			take_outside(window, thread, event);
	}
	flow_batch_swap_events(batch, &window->out);
}

void window_skip(struct window *window, const struct flow_event *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		follow(thread_of(window, events[i].thread->tid), &events[i]);
}
