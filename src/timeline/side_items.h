/* Which sideband events the timeline yields, and as what. */
#pragma once

#include "timeline/item.h"

/* Applies `event` to `threads`. False if that is all there is to it. */
bool side_event_to_item(struct threads *threads, const struct sideband *sideband,
			const struct side_event *event, uint64_t time, struct timeline_item *ret);
