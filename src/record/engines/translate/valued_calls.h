/* --args: makes sites of the functions that match, and tells the runtime what to copy at each. */
#pragma once

#include "record/core/engine.h"
#include "record/engines/translate/watched_sites.h"

/* NULL without --args. Borrows all three. */
struct valued_calls *valued_calls_create(const struct engine_request *request,
					 struct watched_sites *sites, struct sink *sink);
/* These three accept NULL. */
void valued_calls_destroy(struct valued_calls *calls);
/* Answers REQUEST_PLAN. */
void valued_calls_fill_plan(struct valued_calls *calls, struct value_plan *plan);
/* Tells of each pattern that has matched nothing. */
void valued_calls_tell_misses(const struct valued_calls *calls);
