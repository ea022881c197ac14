/* Lays an observation out as a sample of the events in record/sink/sample_events.h. */
#pragma once

#include "perfdata/extension.h"
#include "record/sink/call_path.h"
#include "record/sink/observation.h"

#include <linux/perf_event.h>

/* Room for the largest record. */
union sample_buffer {
	struct perf_event_header header;
	uint8_t bytes[UINT16_MAX & ~7];
	uint64_t alignment;
};

/* `path` is read for an entry only. Frames that do not fit are cut, and marked so. */
void sample_encode(const struct observation *observation, const struct call_path *path,
		   union sample_buffer *ret);
/* The payload of an EXTENSION_EVENT_FOUND, cut likewise. Returns its size. */
size_t sample_encode_found(const struct observation *observation, enum extension_found_state state,
			   const struct call_path *path, union sample_buffer *ret);
/* The payload of an EXTENSION_EVENT_CAPTURES. Returns its size. */
size_t sample_encode_captures(const struct observation *observation, union sample_buffer *ret);
