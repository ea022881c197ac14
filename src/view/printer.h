/* Runs a view over a whole flow: batches are formatted by the pool, and written in order. */
#pragma once

#include "view/view.h"

/* Returns 0, or the errno of the write that failed. */
int print_flow(struct flow *flow, const struct timeline_facts *facts, const struct view *view,
	       struct task_pool *pool, int fd);

/* Returns the errno of a write that failed, or 0. */
int write_text(int fd, const GString *text);
