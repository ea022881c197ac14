/* Threads, and events other than calls and returns, as the tree words them. */
#pragma once

#include "flow/event.h"

/* Appends `name[pid]` or `name[pid/tid]`. */
void thread_append_name(const struct thread_identity *thread, GString *out);
void event_append_description(const struct flow_event *event, GString *out);
