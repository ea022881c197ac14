/* How the samples of every event from event_open begin. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

struct ring_sample {
	struct perf_event_header header;
	uint64_t id, ip;
	int32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
};
