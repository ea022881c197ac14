#include "symbols/startup.h"

#include "symbols/disassembler.h"

enum { ENTRY_INSTRUCTIONS_MAX = 32 };

/* The constant that the last operand yields, or 0. A load is taken to be from the GOT. */
static uint64_t constant_of(const struct disassembler *disassembler,
			    const struct instruction *instruction)
{
	unsigned last = instruction->operand_count - 1;
	if (instruction->operands[last].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return instruction->operands[last].imm.value.u;
	uint64_t address = disassembler_memory_address(disassembler, instruction, last), value;
	if (!address || instruction->mnemonic == ZYDIS_MNEMONIC_LEA)
		return address;
	const struct image *image = disassembler->image;
	return image_read(image, address, image->is_elf64 ? 8 : 4, &value) ? value : 0;
}

static bool first_operand_is(const struct instruction *instruction, ZydisRegister whole)
{
	return instruction->operand_count && operand_is_register(instruction->operands, whole);
}

/* On i386 the first argument is pushed last, either directly or by way of %eax. */
static bool sets_first_argument(const struct image *image, const struct instruction *instruction)
{
	if (instruction->mnemonic == ZYDIS_MNEMONIC_PUSH)
		return image->is_i386 && !first_operand_is(instruction, ZYDIS_REGISTER_RAX);
	return (instruction->mnemonic == ZYDIS_MNEMONIC_MOV ||
		instruction->mnemonic == ZYDIS_MNEMONIC_LEA) &&
	       first_operand_is(instruction,
				image->is_i386 ? ZYDIS_REGISTER_RAX : ZYDIS_REGISTER_RDI);
}

/*
 * In a static program no relocation names the callee, so the call is known by its surroundings: the
 * stack pointer is pushed as the last argument, and `hlt` follows.
 */
uint64_t startup_find_main(const struct image *image)
{
	struct disassembler disassembler;
	disassembler_init(&disassembler, image);
	struct instruction instruction = { .next_address = image->entry };
	uint64_t argument = 0;
	bool passes_stack = false;
	for (int i = 0; image->entry && i < ENTRY_INSTRUCTIONS_MAX; i++) {
		bool follows_call = instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
		if (!disassembler_decode(&disassembler, instruction.next_address, &instruction))
			break;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_HLT)
			return follows_call && passes_stack ? argument : 0;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_JMP ||
		    instruction.mnemonic == ZYDIS_MNEMONIC_RET)
			break;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_PUSH &&
		    first_operand_is(&instruction, ZYDIS_REGISTER_RSP))
			passes_stack = true;
		if (sets_first_argument(image, &instruction))
			argument = constant_of(&disassembler, &instruction);
	}
	return 0;
}
