/* What the decoder yields: the branches that matter to a call stack, in order of execution. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum branch_kind {
	BRANCH_CALL,
	BRANCH_RETURN,
	/*
	 * With trace_config.reports_crossings: execution has reached `to`, and `to_owner` is its
	 * part. It comes wherever the part changes, and after each return and reported jump.
	 */
	BRANCH_CROSSING,
	/* Made by the timeline: the two owners bound a list of the calls that it took out. */
	BRANCH_BRIEF_CALLS,
	/* A taken jump of any sort whose target has another owner than its source. */
	BRANCH_JUMP,
	/* Tracing starts at `to`. */
	BRANCH_ENABLE,
	/* Tracing stops because the syscall, sysenter or int $0x80 at `from` ran. */
	BRANCH_SYSCALL,
	/* Tracing stops for an interrupt or a fault, before the instruction at `from` has run. */
	BRANCH_INTERRUPT,
	/* Tracing stops otherwise at `from`; `detail` is a branch_exit, `to` is 0 unless known. */
	BRANCH_DISABLE,
	/* Control moves from before `from` to `to` with no branch, as when a transaction aborts. */
	BRANCH_ASYNC,
	/* Code was already running at `to` when the segment began or a gap ended. */
	BRANCH_SYNC,
	/* Branches are missing; `detail` is a branch_gap and `from` the last address known, or 0.
	 */
	BRANCH_GAP,
};

/* The instruction at which a BRANCH_DISABLE left the traced code. */
enum branch_exit {
	BRANCH_EXIT_OTHER,
	BRANCH_EXIT_CALL,
	BRANCH_EXIT_RETURN,
	BRANCH_EXIT_JUMP,
	BRANCH_EXIT_CONDITION,
	BRANCH_EXIT_TRAP, /* int3 and int n */
};

enum branch_gap {
	BRANCH_GAP_OVERFLOW,
	/* `to` is the address whose bytes are missing. */
	BRANCH_GAP_NO_CODE,
	/* The code and the trace disagree, or the code loops without consuming trace. */
	BRANCH_GAP_MISMATCH,
	BRANCH_GAP_BAD_PACKET,
};

enum branch_flag {
	/* The target came from a register or memory. Not set on returns. */
	BRANCH_INDIRECT = 1 << 0,
	BRANCH_CONDITIONAL = 1 << 1,
	/* `to` is the first byte of `to_owner`. */
	BRANCH_TO_ENTRY = 1 << 2,
	BRANCH_IN_TRANSACTION = 1 << 3,
	/* On BRANCH_SYSCALL: the call uses the i386 numbers (32-bit code, or int $0x80). */
	BRANCH_I386 = 1 << 4,
	/* On a stop or an enable: tracing really went on in the kernel, and that was skipped. */
	BRANCH_KERNEL_SKIPPED = 1 << 5,
};

struct branch {
	uint64_t from, to;
	/* Nanoseconds at the last timing packet: a lower bound. 0 in a trace without time. */
	uint64_t time;
	/* The code_owner tags of the two addresses; NULL where there is no address or no code. */
	const void *from_owner, *to_owner;
	uint8_t kind;
	uint8_t flags;
	uint8_t detail;
	/* Length of the instruction at `from` for calls and stops that ran one; otherwise 0. */
	uint8_t size;
	union {
		/* With trace_config.counts_instructions: those run since the branch before, this
		 * one included. */
		uint32_t instructions;
		/* Otherwise 0, or the calls that the decoder's user has taken out just before it.
		 */
		uint32_t omitted_calls;
	};
};

/* A growing array, reused from segment to segment. Zeroed means empty. */
struct branch_batch {
	struct branch *branches;
	size_t count, capacity;
};

/* Makes room for `extra` more branches. */
void branch_batch_reserve(struct branch_batch *batch, size_t extra);
void branch_batch_deinit(struct branch_batch *batch);
