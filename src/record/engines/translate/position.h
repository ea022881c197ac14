/* Finds where the program is, from the registers of a thread that runs the runtime or the cache. */
#pragma once

#include "record/ptrace/tracee.h"
#include "runtime/protocol.h"

enum position_kind {
	/* Some registers are not the program's, so the thread must run on. */
	POSITION_BETWEEN,
	POSITION_AT_INSTRUCTION,
	/* The same, and the tracer has only just sent it there, so its trace has not started. */
	POSITION_AT_START,
	/* At a syscall instruction whose entry the runtime has logged. */
	POSITION_BEFORE_SYSCALL,
	POSITION_AFTER_SYSCALL,
	/* An int3 or the like has run. */
	POSITION_AFTER_TRAP,
	/* These two are at an instruction, but it cannot run translated. */
	POSITION_RUNTIME_FAULTED,
	POSITION_ESCAPED,
};

struct position {
	enum position_kind kind;
	/* As they would be untraced; but for POSITION_BETWEEN, as they are. */
	struct user_regs_struct registers;
	/* As in struct mark. */
	unsigned pending;
};

/* With `has_faulted`, the instruction at rip has, so the result is never POSITION_BETWEEN. */
struct position position_find(const struct tracee *tracee, const struct runtime_thread *state,
			      const struct user_regs_struct *registers, bool has_faulted);
/* Takes the registers with which the thread last entered the runtime. */
void position_restore_saved(const struct runtime_thread *state, uint64_t rip,
			    struct user_regs_struct *registers);
