/*
 * --from: a thread is muted unless it is in one of those calls, or was started during one. A call
 * that switches stacks may go on in any thread, so until it returns none is muted. Readers leave
 * out what lies outside the calls.
 */
#pragma once

#include "runtime/protocol.h"
#include "runtime/stack_moves.h"

/* At the function's first instruction. False if that starts no call of its own. */
bool window_open(struct runtime_thread *thread);
void window_close(struct runtime_thread *thread, const struct open_call *call, bool has_returned);
/* The stack pointer has been moved to somewhere that is not among the call's frames. */
void window_take_move(struct runtime_thread *thread, struct open_call *call, enum stack_move move);
/* Before the thread goes on at its `pc`: mutes it, or starts its trace, as is due. */
void window_update(struct runtime_thread *thread);
