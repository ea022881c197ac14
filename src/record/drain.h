/* Empties the rings of an event set into the intake, and keeps the trace going. */
#pragma once

#include "record/event_set.h"
#include "record/intake.h"

/* Borrows both. */
struct drain *drain_create(struct event_set *set, struct intake *intake);
void drain_destroy(struct drain *drain);

/*
 * Sleeps until a ring wants reading, `other_fd` is readable or the time is up. Returns false
 * once every traced task has gone.
 */
bool drain_wait(struct drain *drain, int other_fd, int timeout_ms);
/* Reads each ring once. Restarts a trace that a full ring stopped, so not before it has begun. */
bool drain_pass(struct drain *drain, GError **error);
/* Stops the events, reads what is left, and marks losses that the kernel has yet to announce. */
bool drain_finish(struct drain *drain, GError **error);
