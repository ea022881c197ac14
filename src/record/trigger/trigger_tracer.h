/*
 * A tracer beside an engine that has none. It holds threads for a watch: when they start, at exec,
 * at a breakpoint and at a signal, but not at syscalls.
 */
#pragma once

#include "record/core/engine.h"
#include "record/trigger/trigger_watch.h"

/* Seizes the target, and borrows `watch`. */
struct trigger_tracer *trigger_tracer_create(const struct target *target,
					     struct trigger_watch *watch, struct sink *sink,
					     GError **error);
/* Retires the watch, and lets every thread go. Accepts NULL. */
void trigger_tracer_destroy(struct trigger_tracer *tracer);

/* Sees the command through to its exec. */
bool trigger_tracer_start(struct trigger_tracer *tracer, struct command *command, GError **error);
/* Lets the threads that have stopped go on. SIGCHLD tells that there are some. */
void trigger_tracer_serve(struct trigger_tracer *tracer);
