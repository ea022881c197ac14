/* Decodes the few instructions that names depend on, such as those of the PLT. */
#pragma once

#include "symbols/image.h"

#include <Zydis/Zydis.h>

struct disassembler {
	const struct image *image;
	ZydisDecoder decoder;
	uint64_t got; /* what %ebx holds in position-independent i386 code */
};

struct instruction {
	uint64_t next_address;
	ZydisMnemonic mnemonic;
	unsigned operand_count; /* those that an assembler shows */
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

void disassembler_init(struct disassembler *disassembler, const struct image *image);
bool disassembler_decode(const struct disassembler *disassembler, uint64_t address,
			 struct instruction *ret);
/* The address that a memory operand refers to, or 0 if it is not one or is not a constant. */
uint64_t disassembler_memory_address(const struct disassembler *disassembler,
				     const struct instruction *instruction, unsigned operand);

/* Whether assemblers and linkers fill gaps with it. */
bool instruction_is_padding(const struct instruction *instruction);
/* Whether it is `whole`, a 64-bit register, or a part of that. */
bool operand_is_register(const ZydisDecodedOperand *operand, ZydisRegister whole);
