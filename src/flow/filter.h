/* Which events are shown. A gap always is. */
#pragma once

#include "flow/event.h"

/* Zeroed shows everything. */
struct flow_filter {
	/* Only threads in these cgroups or below them: NULL-terminated paths, or NULL. */
	char **cgroups;
};

void flow_filter_apply(const struct flow_filter *filter, struct flow_batch *batch);
