/* Makes the program's syscalls for it, and keeps up with those that bear on the runtime. */
#pragma once

#include "runtime/protocol.h"

/*
 * The thread is at a syscall instruction of `size` bytes. Returns the gate that it must go through,
 * or NULL if it goes on at its `pc`: the call is done, must wait, or has set `leave_cause`.
 */
const char *syscalls_begin(struct runtime_thread *thread, enum syscall_abi abi, size_t size);
/* It has come through the gate. */
void syscalls_end(struct runtime_thread *thread);
/* It has been with the tracer, which may have taken the place of syscalls_end. */
void syscalls_resume(struct runtime_thread *thread);
