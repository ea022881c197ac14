/* Puts the runtime into a process and takes it out again, by having a thread make a few syscalls.
 */
#pragma once

#include "record/core/engine.h"
#include "record/engines/translate/shared_memory.h"

/* Starts zeroed. */
struct injection {
	unsigned step;
	/* The thread's own. */
	struct user_regs_struct registers;
	uint64_t signal_mask;
	uint64_t syscall_address;
	uint32_t slot_count;
	int fd;
	/* Of struct address_range: what is yet to be unmapped; or NULL. */
	GArray *mapped;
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

/* For a thread at a pause, with slots for so many. False if it has failed already. */
bool injection_start(struct injection *injection, const struct tracee *tracee, uint32_t slot_count);
/*
 * Has a thread that is stopped outside a syscall unmap the runtime, and the shared memory with this
 * inode. False if it has none, or may not.
 */
bool injection_undo(struct injection *injection, const struct tracee *tracee, uint64_t inode);
/*
 * At the exit of an exec, or of the first syscall after one of those two, and then of each until it
 * returns true. The thread then has the registers and the signal mask that it had. A failure leaves
 * nothing mapped.
 */
bool injection_advance(struct injection *injection, const struct tracer_stop *stop,
		       struct runtime_setup *setup, struct tracer *tracer);
/* Frees what it holds, and zeroes it. */
void injection_deinit(struct injection *injection);
