/* Event types that only folded batches have. */
#pragma once

#include "flow/event.h"

enum {
	/*
	 * The `to` events before it, which hold `branch_detail` whole siblings, happened `from`
	 * times in a row and took `duration`, the slowest turn `overhead`. That is the time of
	 * syscalls if `kind` is REPEAT_OF_SYSCALLS, and otherwise in the unit of frames.
	 */
	FOLD_REPEAT = 64,
	/*
	 * Stands for a call of `function`, or if that is NULL for a program's start-up, which made
	 * `from` syscalls and took `duration`.
	 */
	FOLD_SUMMARY,
	/* The call path of the thread's next syscalls, as the interned text `cause`. */
	FOLD_PATH,
};

enum { REPEAT_OF_FRAMES, REPEAT_OF_SYSCALLS };

G_STATIC_ASSERT(offsetof(struct flow_event, function) == 3 * sizeof(uint64_t));

/* In two parts: gcc clears anything this large with `rep stos`, which is slow to start. */
static inline struct flow_event *flow_batch_add_blank(struct flow_batch *batch)
{
	struct flow_event *event = flow_batch_add(batch);
	event->time = event->overhead = 0;
	event->thread = NULL;
	memset((char *)event + offsetof(struct flow_event, function), 0,
	       sizeof(*event) - offsetof(struct flow_event, function));
	return event;
}
