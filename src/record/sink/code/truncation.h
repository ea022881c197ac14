/*
 * Lets the recorder outlive a file that is truncated while it has it mapped, as when a library is
 * overwritten in place. The missing part then reads as zeros, where it would raise SIGBUS.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* For every thread that leaves SIGBUS unblocked. One guard at a time. */
void truncation_guard(struct sigaction *ret_original);
void truncation_unguard(const struct sigaction *original);
/* Whether zeros have been read since the guard was set. */
bool truncation_was_met(void);
