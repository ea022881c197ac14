/* Decodes as much of a 64-bit instruction as it takes to move it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum x86_kind {
	X86_PLAIN,

	X86_CONDITION,
	/* loop and jrcxz, which have no long form. */
	X86_SHORT_CONDITION,
	X86_JUMP,
	X86_CALL,
	X86_INDIRECT_JUMP,
	X86_INDIRECT_CALL,
	X86_RETURN,
	X86_SYSCALL,
	X86_INT_80,
	/* It always raises a signal: int3, int n, ud2, hlt, or an opcode that 64-bit mode lacks. */
	X86_TRAP,
	/* It needs more bytes than there are. */
	X86_CUT,
	/* The rest cannot be translated. */
	X86_USES_GS,
	X86_FAR_BRANCH,
	X86_TRANSACTION,
	X86_UNKNOWN,
};

enum x86_encoding { X86_LEGACY, X86_VEX2, X86_VEX3, X86_EVEX };

enum { X86_SIZE_MAX = 15, X86_REX_W = 8, X86_REX_R = 4, X86_REX_X = 2, X86_REX_B = 1 };

struct x86_instruction {
	uint8_t kind, size;
	uint8_t encoding, map, opcode;
	/* 0 if there is none. */
	uint8_t rex;
	/* Offsets: past the legacy and REX prefixes, and of the ModRM byte or 0. */
	uint8_t prefixes_end, modrm_at;
	/* The register that a VEX, XOP or EVEX prefix names. */
	uint8_t second_register;
	bool is_rip_relative;
	bool has_fs, has_gs, has_address_size, has_operand_size, has_repne;
	/* Of a relative branch or operand, or what a return pops besides. */
	int32_t displacement;
};

/* Reads no more than `size` bytes. */
struct x86_instruction x86_decode(const uint8_t *bytes, size_t size);
/* Whether it may write to memory other than the stack. It errs towards true. */
bool x86_may_store(const struct x86_instruction *instruction, const uint8_t *bytes);
