/* Where and when an engine saw a thread do something, however it saw that. */
#pragma once

#include <stdint.h>

struct task_event {
	int32_t pid, tid;
	uint64_t time;
	/* -1 if it is unknown. */
	int32_t cpu;
};
