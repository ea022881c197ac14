/* Copies what syscalls/capture_plan.h asks for from a thread that is stopped at a syscall. */
#pragma once

#include "record/ptrace/memory.h"
#include "syscalls/capture_plan.h"

/* The steps, the arguments' descriptors and the result's. */
enum { CAPTURES_MAX = SYSCALL_PLAN_MAX_STEPS + SYSCALL_MAX_ARGS + 1 };

struct captures {
	/* Set by the owner. */
	uint32_t string_limit;
	bool decode_fds;

	struct syscall_capture items[CAPTURES_MAX];
	size_t count;
	uint8_t bytes[CAPTURES_MAX][SYSCALL_PLAN_MAX_SIZE];
};

/* Takes those of the exit if `call` has a result, and otherwise those of the entry. */
void captures_take(struct captures *captures, const struct syscall_call *call, pid_t tid,
		   struct tracee_memory *memory);
