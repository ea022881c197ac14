/*
 * Takes what the recorder may have of descriptors, locked memory and CPU time. For use after the
 * command is forked, so that it inherits none of this.
 */
#pragma once

#include <sys/resource.h>

struct headroom {
	struct rlimit files, locked_memory;
	int niceness;
};

void headroom_take(struct headroom *saved);
void headroom_return(const struct headroom *saved);
