/* Finds out whether any code was traced: time and PSB packets flow even if none is. */
#pragma once

#include "record/perf/aux_ring.h"

struct pt_activity *pt_activity_create(unsigned ring_count);
/* Accepts NULL. */
void pt_activity_destroy(struct pt_activity *activity);
/* A drain_trace_watcher. It does nothing once code has been seen. */
void pt_activity_add(void *context, unsigned ring, const struct aux_span *span);
bool pt_activity_has_seen_code(const struct pt_activity *activity);
