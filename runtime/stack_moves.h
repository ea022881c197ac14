/*
 * The instructions at which `translate` and `step` record the stack pointer, since branches alone
 * do not tell which frame or fiber is resumed. Compilers use none of them to keep a frame.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum stack_move {
	STACK_MOVE_NONE,
	/* `mov M, %rsp`, where M is not in the frame. */
	STACK_MOVE_LOAD,
	/* `mov R, %rsp`, where R could be an argument. alloca may do that too. */
	STACK_MOVE_COPY,
	/* `push M`, before `mov %rsp, M`: a handler joins a chain, as in OCaml. */
	STACK_MOVE_HANDLER,
	/* glibc's setjmp: `lea 8(%rsp), %rdx`, before that is mangled with a word at %fs. */
	STACK_MOVE_SETJMP,
};

static inline enum stack_move stack_move_of_mov(const uint8_t *code)
{
	enum { SP = 4, BP = 5, ARGUMENTS = 0x3c7 };
	unsigned reg = (code[2] >> 3 & 7) | (code[0] & 4) << 1;
	unsigned other = (code[2] & 7) | (code[0] & 1) << 3;
	bool is_load = code[1] == 0x8b;
	if (code[2] >> 6 == 3)
		return (is_load ? reg : other) == SP && ARGUMENTS >> (is_load ? other : reg) & 1
			       ? STACK_MOVE_COPY
			       : STACK_MOVE_NONE;
	if (!is_load || reg != SP)
		return STACK_MOVE_NONE;
	unsigned base = (other & 7) == SP ? (code[3] & 7) | (other & 8) : other;
	return base == SP || (base == BP && code[2] >> 6) ? STACK_MOVE_NONE : STACK_MOVE_LOAD;
}

/* For a whole 64-bit instruction of `size` bytes, where `available` can be read. */
static inline enum stack_move stack_move_of(const uint8_t *code, size_t size, size_t available)
{
	if (size >= 3 && (code[0] & 0xf8) == 0x48 && (code[1] | 2) == 0x8b)
		return stack_move_of_mov(code);
	if (size < 2 || available < size + 3)
		return STACK_MOVE_NONE;
	const uint8_t *next = code + size;
	if (size == 5 && code[0] == 0x48 && code[1] == 0x8d && code[2] == 0x54 && code[3] == 0x24 &&
	    code[4] == 8 && next[0] == 0x64 && next[1] == 0x48 && next[2] == 0x33)
		return STACK_MOVE_SETJMP;
	bool is_extended = code[0] == 0x41;
	if (code[is_extended] != 0xff)
		return STACK_MOVE_NONE;
	uint8_t modrm = code[is_extended + 1];
	return (modrm & 0x38) == 0x30 && modrm >> 6 != 3 && next[0] == 0x48 + is_extended &&
			       next[1] == 0x89 && next[2] == (modrm ^ 0x10)
		       ? STACK_MOVE_HANDLER
		       : STACK_MOVE_NONE;
}
