#include "flow/tail.h"

#include "flow/window.h"

struct part {
	struct flow_batch batch;
	/* Its events that count. */
	uint64_t count;
};

struct tail {
	uint64_t wanted, held, seen;
	GQueue parts;
	struct window *window;
};

struct tail *tail_create(uint64_t count)
{
	struct tail *tail = g_new(struct tail, 1);
	*tail = (struct tail){ .wanted = count, .window = window_create(0, UINT64_MAX) };
	return tail;
}

static void destroy_part(void *part)
{
	flow_batch_deinit(&((struct part *)part)->batch);
	g_free(part);
}

void tail_destroy(struct tail *tail)
{
	if (!tail)
		return;
	g_queue_clear_full(&tail->parts, destroy_part);
	window_destroy(tail->window);
	g_free(tail);
}

static bool counts(const struct flow_event *event)
{
	if (event->type == FLOW_SYSCALL_EXIT)
		return event->syscall->is_resumed;
	return event->type != FLOW_RAW_BRANCH && !flow_event_is_inferred(event);
}

void tail_add(struct tail *tail, struct flow_batch *batch)
{
	if (!batch->count)
		return;
	struct part *part = g_new(struct part, 1);
	*part = (struct part){ *batch };
	*batch = (struct flow_batch){ 0 };
	for (size_t i = 0; i < part->batch.count; i++)
		part->count += counts(&part->batch.events[i]);
	tail->held += part->count;
	tail->seen += part->count;
	g_queue_push_tail(&tail->parts, part);
	while ((part = g_queue_peek_head(&tail->parts)) &&
	       tail->held - part->count >= tail->wanted) {
		g_queue_pop_head(&tail->parts);
		tail->held -= part->count;
		window_skip(tail->window, part->batch.events, part->batch.count);
		/* Its room serves the next batch. */
		flow_batch_swap_events(batch, &part->batch);
		batch->count = 0;
		destroy_part(part);
	}
}

bool tail_has_margin(const struct tail *tail)
{
	return tail->seen / 2 > tail->wanted;
}

bool tail_next(struct tail *tail, struct flow_batch *batch)
{
	struct part *part = g_queue_pop_head(&tail->parts);
	if (!part)
		return false;
	flow_batch_deinit(batch);
	*batch = part->batch;
	g_free(part);
	size_t skipped = 0;
	while (tail->held > tail->wanted)
		tail->held -= counts(&batch->events[skipped++]);
	window_skip(tail->window, batch->events, skipped);
	batch->count -= skipped;
	memmove(batch->events, batch->events + skipped, batch->count * sizeof(*batch->events));
	window_apply(tail->window, batch);
	return true;
}
