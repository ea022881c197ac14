/*
 * --from: threads run free until one enters the function, and that thread is stepped for the
 * window of the call. So are the threads and children that it starts meanwhile.
 */
#pragma once

#include "record/breakpoints/crash_detach.h"
#include "record/engines/step/stepper.h"

/* Borrows all, and makes a stepper that it controls. */
struct from *from_create(const struct engine_request *request, const struct target *target,
			 struct tracer *tracer, struct crash_detach *crash_detach,
			 struct sink *sink);
/* With its stepper, after the tracer has detached. */
void from_destroy(struct from *from);
struct stepper *from_stepper(const struct from *from);

/* In place of stepper_take_stop. */
void from_take_stop(struct from *from, const struct tracer_stop *stop);
/* Says once that nothing loaded so far has the function, if that is so. */
void from_warn_of_miss(struct from *from);
/* The last of the calls that --count allows has ended. */
bool from_is_done(const struct from *from);
/* Removes the breakpoints. Call it before detaching, and pass on the stops that detaching makes. */
void from_finish(struct from *from);
/* Fails if no call was recorded, and says why. */
bool from_judge(const struct from *from, GError **error);
