/*
 * Remembers which processes ignore SIGTRAP. The kernel forgets it at the first step, whose trap it
 * forces on the thread by restoring the default action.
 */
#pragma once

#include "record/ptrace/tracer.h"

struct ignored_traps *ignored_traps_create(void);
void ignored_traps_destroy(struct ignored_traps *ignored);

/* Before the thread's first step. */
void ignored_traps_add_thread(struct ignored_traps *ignored, const struct tracee *tracee);
/* For every stop but the end of a step. Keeps back a SIGTRAP that would have been ignored. */
void ignored_traps_take_stop(struct ignored_traps *ignored, const struct tracer_stop *stop);
