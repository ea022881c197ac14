/* Copies the arguments and results of calls into the ring, for --args. */
#pragma once

#include "runtime/protocol.h"

/*
 * For both, the staged trace leads up to `pc`. This is for a function's first instruction, and
 * `number` is from the site's tag. Returns whether a result is left to record.
 */
bool values_record_arguments(struct runtime_thread *thread, uint32_t number);
/* Just past the return of a call that is no longer open. Also serves those that tail-called it. */
void values_record_results(struct runtime_thread *thread, const struct open_call *call);
