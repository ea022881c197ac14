/* Which sideband events the timeline yields, and as what. */
#pragma once

#include "timeline/item.h"

/* Applies `event` to `threads`. False if it yields no item. */
bool side_event_to_item(struct threads *threads, const struct sideband *sideband,
			const struct side_event *event, uint64_t time, struct timeline_item *ret);

/* Whether a syscall's event is its entry, or an exit that has none. Ask once for each, in order. */
bool side_event_stands_for_call(struct recorded_thread *thread, const struct side_event *event);
