/*
 * Times calls in Go, which moves stacks and passes them between threads. A call is known by its
 * goroutine, which is in r14 since Go 1.17, and by its distance from the top of that stack.
 */
#pragma once

#include "runtime/protocol.h"

/* At a site of this timed trigger. False if the thread runs no goroutine. */
bool goroutine_calls_begin(struct runtime_thread *thread, unsigned trigger);
/* Just past a return. The trigger of the call that it ends, and that call's ticks; or 0. */
unsigned goroutine_calls_end(struct runtime_thread *thread, int64_t *ticks_ret);
