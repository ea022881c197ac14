/* The column that says how long something took, as the tree and the browser both print it. */
#pragma once

#include "flow/event.h"
#include "timeline/timeline.h"
#include "view/text.h"

/* A duration of fewer timing ticks than this is marked as rough. */
enum { PRECISE_TICKS = 10 };

/* The column when it holds no more than a mark. */
static inline char *put_mark(char *at, char mark)
{
	at = put_spaces(at, 3 + DURATION_WIDTH);
	at[-1] = mark;
	return at;
}

static inline char *put_took(char *at, uint64_t duration, char mark)
{
	char *number = put_spaces(at, 3);
	char *end = put_duration(number, duration);
	while (*number == ' ')
		number++;
	number[-1] = mark;
	return end;
}

static inline char *put_frame_time(char *at, const struct timeline_facts *facts, uint64_t duration)
{
	if (duration == FLOW_NO_DURATION)
		return put_mark(at, '?');
	if (facts->counts_instructions)
		return put_string(put_padded(at, duration, DURATION_WIDTH, ' '), " in");
	/* No timing packet came between the two ends: all that is known is that it was short. */
	if (!duration)
		return put_mark(at, ' ');
	bool is_rough =
		!facts->has_cycles && (!facts->tick || duration < PRECISE_TICKS * facts->tick);
	return put_took(at, duration, is_rough ? '~' : ' ');
}
