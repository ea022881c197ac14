/* What entry.S defines and calls. */
#pragma once

#include "runtime/protocol.h"

extern const char runtime_go[], runtime_syscall_gate[], runtime_int80_gate[],
	runtime_sigreturn_gate[], runtime_sigreturn_end[], runtime_enter[],
	runtime_enter_with_rcx_saved[], runtime_enter_with_target[], runtime_look_up[],
	runtime_other_return[], runtime_clone_gate[];

/* Makes a signal stop, from which the tracer sends the thread elsewhere. */
void runtime_stop(void);

/* Returns how many bytes it copied before a fault. */
size_t runtime_copy(void *to, uint64_t from, size_t size);

/* Deals with the thread's `exit`, and sets its `target`. */
void runtime_dispatch(struct runtime_thread *thread);
