/*
 * Keeps in the set `pids` which processes ignore SIGTRAP. The kernel forgets it at the first step,
 * whose trap it forces on the thread by restoring the default action.
 */
#pragma once

#include "record/ptrace/tracer.h"

/* Before the thread's first step. */
void ignored_traps_add_thread(GHashTable *pids, const struct tracee *tracee);
/* For every stop but the end of a step. Keeps back a SIGTRAP that would have been ignored. */
void ignored_traps_take_stop(GHashTable *pids, const struct tracer_stop *stop);
