/*
 * Frees the traced threads if the tracing process crashes, and then lets the crash take its course.
 * The state of the engines is not to be trusted by then, so it asks the kernel about each thread,
 * and allocates nothing.
 */
#pragma once

#include "record/ptrace/tracer.h"
#include "record/step/lookout.h"

/* From the tracer's thread, and for one tracer at a time. Borrows it. */
struct rescue *rescue_create(const struct tracer *tracer);
void rescue_destroy(struct rescue *rescue);
/* Borrows the lookout whose int3 instructions are to be removed. */
void rescue_set_lookout(struct rescue *rescue, const struct lookout *lookout);
