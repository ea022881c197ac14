/* Puts the runtime into a process that has just called exec, by having it make a few syscalls. */
#pragma once

#include "record/core/engine.h"
#include "record/engines/translate/shared_memory.h"

/* Starts zeroed. */
struct injection {
	unsigned step;
	/* As exec left them. */
	struct user_regs_struct registers;
	uint64_t signal_mask;
	uint64_t syscall_address;
	int fd;
	/* These two are its results. The memory passes to the caller, whatever the outcome. */
	struct shared_memory *memory;
	uint64_t control_address;
	/* LEAVE_NONE unless it has failed, and then perhaps an errno. */
	enum leave_cause failure;
	int error;
};

/* What every runtime of a recording is told. The caller frees it. */
struct runtime_setup *injection_prepare_setup(const struct engine_request *request);
/* Whether this machine lets a process have the runtime. A failure is an obstacle. */
bool injection_probe(GError **error);

/*
 * At the exit of the exec, and then of each syscall until it returns true. The thread then has the
 * registers and the signal mask that it had.
 */
bool injection_advance(struct injection *injection, const struct tracer_stop *stop,
		       struct runtime_setup *setup, struct tracer *tracer);
/* Has a thread that stands at a syscall instruction unmap the runtime. injection_advance ends it.
 */
void injection_undo(struct injection *injection, const struct tracee *tracee,
		    const struct user_regs_struct *registers);
