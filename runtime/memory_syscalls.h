/* The syscalls that can add, change or take away code. None of them blocks for a signal. */
#pragma once

#include "runtime/protocol.h"

bool memory_syscalls_include(const struct syscall_call *call);
/*
 * With the lock, before the thread's `call`: forgets the code that it touches, or sets
 * `leave_cause`. Returns whether it may map code that the recording does not know.
 */
bool memory_syscalls_prepare(struct runtime_thread *thread);
