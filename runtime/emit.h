/*
 * Writes the code that stands for the program's branches. None of it changes a flag, a vector
 * register, or memory below the stack pointer. It borrows rax and rcx.
 */
#pragma once

#include "runtime/packets.h"
#include "runtime/protocol.h"

enum exit_kind {
	/* A conditional branch was taken. Its packets and its check are yet to be emitted. */
	EXIT_TAKEN,
	EXIT_JUMP,
	/* The first return to `pc`; the thread's own `pc` is where it really goes. */
	EXIT_RETURN,
	/* The thread has no room, or was interrupted. */
	EXIT_POLL,
	/* The fragment that starts at `link` below `pc` no longer fits the code. */
	EXIT_CHANGED,
	/* The fragment at `pc` needs a new translation. */
	EXIT_DISCARDED,
	/* `detail` is the size of the instruction at `pc`. */
	EXIT_SYSCALL,
	EXIT_INT_80,
	/* The instruction raises a signal, so it runs where it is. */
	EXIT_TRAP,
	/* `detail` is an enum leave_cause. */
	EXIT_LEAVE,
	/* `detail` is the enum stack_move of the instruction before `pc`. */
	EXIT_STACK_MOVE,
	/* `pc` is a site, and `link` has the bits of its tag. */
	EXIT_SITE,
};

enum reach {
	REACH_NEAR,
	/* These two must check for room. */
	REACH_FAR,
	/* A short way back. */
	REACH_LOOP,
};

/* Follows the jump that takes a thread from translated code into the runtime. */
struct exit {
	uint64_t pc;
	/* The address of the 32 bits that lead here; 0 once they lead to translated code. */
	uint32_t link;
	uint8_t kind;
	/* Branches before this one that were not taken, and are not in the trace yet. */
	uint8_t pending;
	/* For EXIT_TAKEN, an enum reach. */
	uint8_t detail;
} __attribute__((packed));

/* Where the next code and the next exit go. */
struct emitter {
	uint8_t *code, *exits;
};

enum {
	INDIRECT_TABLE_SIZE = 1 << 16,
	/* Of the code before a struct exit. */
	EXIT_CODE_SIZE = 17,
};

static inline uint32_t address_of(const void *code)
{
	return (uint32_t)(uintptr_t)code;
}

/* Up to 8 bytes, the first in the lowest bits. */
static inline void emit_bytes(struct emitter *emitter, uint64_t bytes, size_t size)
{
	__builtin_memcpy(emitter->code, &bytes, sizeof(bytes));
	emitter->code += size;
}

void emit_spill(struct emitter *emitter, unsigned gpr);
void emit_restore(struct emitter *emitter, unsigned gpr);
void emit_stack_pointer_copy(struct emitter *emitter);
void emit_constant(struct emitter *emitter, unsigned gpr, uint64_t value);
void emit_jump(struct emitter *emitter, uint32_t target);
/* Pads until the next `size` bytes can be replaced while other threads run them. */
void emit_align_for_patch(struct emitter *emitter, size_t size);

/* Returns the address to jump to. `way_in` is one of entry.h's. */
uint32_t emit_exit(struct emitter *emitter, struct exit exit, const char *way_in);
/* A jump or a conditional jump (`opcode` in `size` bytes) to an exit that can be linked. */
void emit_link(struct emitter *emitter, uint32_t opcode, size_t size, struct exit exit);

/* A branch to `target` that writes `packets`, if there are any, and perhaps checks for room. */
void emit_direct_jump(struct emitter *emitter, struct packets packets, bool checks,
		      uint64_t target);
/* The same with no jump: the target's code must follow. Returns where it begins. */
uint32_t emit_taken_branch(struct emitter *emitter, struct packets packets, bool checks,
			   uint64_t target);
/* These two spill rcx first, and are followed by the code that they guard. */
void emit_poll(struct emitter *emitter, uint64_t pc);
/* Spills rax too. Goes to `changed` unless the program has these bytes at `pc`. */
void emit_comparison(struct emitter *emitter, uint64_t pc, const uint8_t *bytes, size_t size,
		     bool by_bytes, struct exit changed);

/* Each of these four needs rcx spilled, and those that have a target in rax need that spilled. */
void emit_push(struct emitter *emitter, uint64_t value);
void emit_direct_call(struct emitter *emitter, unsigned pending, uint64_t target,
		      uint64_t return_address);
/* `return_address` is 0 for a jump. `table` is as for emit_target_test. */
void emit_indirect_branch(struct emitter *emitter, unsigned pending, uint64_t return_address,
			  const uint32_t *table);
void emit_return(struct emitter *emitter, unsigned pending);

/*
 * Where a return or an indirect branch arrives: goes on if it is for `pc`, and else to `otherwise`.
 * The table holds such addresses, less runtime_look_up, by the low bits of `pc`.
 */
void emit_target_test(struct emitter *emitter, uint64_t pc, uint32_t otherwise);

/* Changes code that other threads may be running, within what emit_align_for_patch made room for.
 */
void patch_bytes(uint32_t address, uint64_t bytes, size_t size);
