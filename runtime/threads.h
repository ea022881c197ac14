/* The threads of an address space. These need the lock. */
#pragma once

#include "runtime/protocol.h"

/* Maps a slot for the thread's next child, unless it has one. False if none is to be had. */
bool threads_prepare_child(struct runtime_thread *thread);
/* Begins an epoch: each thread comes to the runtime at its next check for room. */
void threads_interrupt(const struct runtime_thread *thread);
/* The same, and returns once none runs translated code. None does until the lock is released. */
void threads_stop(const struct runtime_thread *thread);
/* Whether some of this range is the runtime's. */
bool threads_own_memory(uint64_t start, uint64_t end);
