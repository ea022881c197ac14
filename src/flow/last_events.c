#include "flow/last_events.h"

#include "flow/time_window.h"

struct held_batch {
	struct flow_batch batch;
	/* Its events that count. */
	uint64_t count;
};

struct last_events {
	uint64_t wanted, held, seen;
	GQueue parts;
	struct time_window *window;
};

struct last_events *last_events_create(uint64_t count)
{
	struct last_events *last = g_new(struct last_events, 1);
	*last = (struct last_events){ .wanted = count,
				      .window = time_window_create(0, UINT64_MAX) };
	return last;
}

static void destroy_part(void *part)
{
	flow_batch_deinit(&((struct held_batch *)part)->batch);
	g_free(part);
}

void last_events_destroy(struct last_events *last)
{
	if (!last)
		return;
	g_queue_clear_full(&last->parts, destroy_part);
	time_window_destroy(last->window);
	g_free(last);
}

static bool is_counted(const struct flow_event *event)
{
	if (event->type == FLOW_SYSCALL_EXIT)
		return event->syscall->is_resumed;
	return event->type != FLOW_RAW_BRANCH && event->type != FLOW_OFF_CPU &&
	       !flow_event_is_inferred(event);
}

void last_events_add(struct last_events *last, struct flow_batch *batch)
{
	if (!batch->count)
		return;
	struct held_batch *part = g_new(struct held_batch, 1);
	*part = (struct held_batch){ *batch };
	*batch = (struct flow_batch){ 0 };
	for (size_t i = 0; i < part->batch.count; i++)
		part->count += is_counted(&part->batch.events[i]);
	last->held += part->count;
	last->seen += part->count;
	g_queue_push_tail(&last->parts, part);
	while ((part = g_queue_peek_head(&last->parts)) &&
	       last->held - part->count >= last->wanted) {
		g_queue_pop_head(&last->parts);
		last->held -= part->count;
		time_window_skip(last->window, part->batch.events, part->batch.count);
		/* Its room serves the next batch. */
		flow_batch_swap_events(batch, &part->batch);
		batch->count = 0;
		destroy_part(part);
	}
}

bool last_events_has_margin(const struct last_events *last)
{
	return last->seen / 2 > last->wanted;
}

bool last_events_next(struct last_events *last, struct flow_batch *batch)
{
	struct held_batch *part = g_queue_pop_head(&last->parts);
	if (!part)
		return false;
	flow_batch_deinit(batch);
	*batch = part->batch;
	g_free(part);
	size_t skipped = 0;
	while (last->held > last->wanted)
		last->held -= is_counted(&batch->events[skipped++]);
	time_window_skip(last->window, batch->events, skipped);
	batch->count -= skipped;
	memmove(batch->events, batch->events + skipped, batch->count * sizeof(*batch->events));
	time_window_apply(last->window, batch);
	return true;
}
