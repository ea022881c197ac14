/* Writes a thread's `call` to its ring, with what its capture plan asks for. */
#pragma once

#include "runtime/protocol.h"

/* The trace so far comes first. */
void syscall_log_entry(struct runtime_thread *thread);
/* The call has its result, and the thread's `pc` is where it goes on. */
void syscall_log_exit(struct runtime_thread *thread, bool has_effects);
