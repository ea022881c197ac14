/*
 * Detaches the traced threads if the tracing process crashes, and then dies of the same signal.
 * The state of the engines is not to be trusted by then, so it asks the kernel about each thread,
 * and allocates nothing. A keeper (see tracer_expect_filter) first sees its threads to their end.
 */
#pragma once

#include "record/breakpoints/breakpoint_set.h"
#include "record/ptrace/tracer.h"

/* From the tracer's thread, and for one tracer at a time. Borrows it. */
struct crash_detach *crash_detach_create(const struct tracer *tracer);
void crash_detach_destroy(struct crash_detach *handler);
/* Borrows the breakpoint set whose int3 instructions are to be removed. */
void crash_detach_set_breakpoints(struct crash_detach *handler,
				  const struct breakpoint_set *breakpoints);
