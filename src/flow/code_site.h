/* The code at an address of a thread, for the few branches that cannot be judged without it. */
#pragma once

#include "timeline/threads.h"

struct code_site {
	/* NULL, and no bytes, if the address has no code on record. */
	struct binary *binary;
	const uint8_t *bytes;
	uint64_t size, offset;
};

struct code_site code_site_find(const struct recorded_thread *thread, uint64_t address);
