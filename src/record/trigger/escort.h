/*
 * A tracer beside an engine that has none. It holds threads for a sentry: when they start, at exec,
 * at a breakpoint and at a signal, but not at syscalls.
 */
#pragma once

#include "record/engine.h"
#include "record/trigger/sentry.h"

/* Seizes the target, and borrows `sentry`. */
struct escort *escort_create(const struct target *target, struct sentry *sentry,
			     struct intake *intake, GError **error);
/* Retires the sentry, and lets every thread go. Accepts NULL. */
void escort_destroy(struct escort *escort);

/* Sees the command through to its exec. */
bool escort_start(struct escort *escort, struct command *command, GError **error);
/* Lets the threads that have stopped go on. SIGCHLD tells that there are some. */
void escort_serve(struct escort *escort);
