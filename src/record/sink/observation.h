/* A syscall's entry or exit as an engine saw it, before it is unwound and written as a sample. */
#pragma once

#include "syscalls/call.h"

/* DWARF's numbering for x86-64, whatever the program's ABI. */
enum user_register {
	USER_AX,
	USER_DX,
	USER_CX,
	USER_BX,
	USER_SI,
	USER_DI,
	USER_BP,
	USER_SP,
	USER_R8,
	USER_R9,
	USER_R10,
	USER_R11,
	USER_R12,
	USER_R13,
	USER_R14,
	USER_R15,
	USER_IP,
	USER_REGISTERS,
};

/* A piece of the program's memory. */
struct memory_copy {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

/* What unwinding starts from. */
struct user_state {
	uint64_t registers[USER_REGISTERS];
	uint32_t known_registers; /* a bit for each */
	bool is_32_bit;
	/*
	 * The stack from the stack pointer up. A second piece is the stack that a handler on an
	 * alternate one interrupted, or the outer end of a very large one.
	 */
	struct memory_copy copies[2];
	/* For memory outside the copies, while the thread is stopped; NULL otherwise. */
	bool (*read)(void *context, uint64_t address, void *ret, size_t size);
	void *context;
};

struct observation {
	uint64_t time;
	int32_t pid, tid, cpu;
	bool is_exit;
	/* An entry has `args` and an exit `result`. */
	struct syscall_call call;
	/* The captures of that moment, and how many batches of them sink_add_captures has had. */
	struct capture_batch captures;
	uint32_t earlier_batches;
	/* Of an entry. Without a stack or `read`, only its address is written. */
	const struct user_state *user;
	/* The engine wants no call path, so its absence is no cut. */
	bool is_pathless;
	/* Of an entry: see SAMPLE_TAIL_BEGAN_EARLIER. */
	bool began_earlier;
};
