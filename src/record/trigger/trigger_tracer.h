/*
 * A tracer beside an engine that has none. It stops threads for a trigger_watch: when they start,
 * at exec, at a breakpoint and at a signal, but not at syscalls.
 */
#pragma once

#include "record/core/engine.h"
#include "record/trigger/trigger_watch.h"

/* Seizes the target, and borrows `watch`. */
struct trigger_tracer *trigger_tracer_create(const struct target *target,
					     struct trigger_watch *watch, struct sink *sink,
					     GError **error);
/* Disarms the watch, and detaches every thread. Accepts NULL. */
void trigger_tracer_destroy(struct trigger_tracer *tracer);

/* Starts the command, and serves its stops until its exec. */
bool trigger_tracer_start(struct trigger_tracer *tracer, struct command *command, GError **error);
/* Handles and resumes the threads that have stopped, as SIGCHLD announces. */
void trigger_tracer_serve(struct trigger_tracer *tracer);
unsigned trigger_tracer_count_awaited(const struct trigger_tracer *tracer);
