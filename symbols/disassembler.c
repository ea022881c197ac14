#include "symbols/disassembler.h"

static uint64_t find_got(const struct image *image)
{
	uint64_t got = image_dynamic_value(image, DT_PLTGOT);
	if (got)
		return got;
	const struct section *section = image_section_named(image, ".got.plt");
	if (!section)
		section = image_section_named(image, ".got");
	return section ? section->region.address : 0;
}

void disassembler_init(struct disassembler *disassembler, const struct image *image)
{
	*disassembler = (struct disassembler){ .image = image };
	if (image->is_i386) {
		disassembler->got = find_got(image);
		ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LEGACY_32,
				 ZYDIS_STACK_WIDTH_32);
	} else {
		ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_64,
				 ZYDIS_STACK_WIDTH_64);
	}
}

bool disassembler_decode(const struct disassembler *disassembler, uint64_t address,
			 struct instruction *ret)
{
	const struct image *image = disassembler->image;
	struct region code = image_region_at(image, address, ZYDIS_MAX_INSTRUCTION_LENGTH);
	ZydisDecodedInstruction decoded;
	if (!code.size ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&disassembler->decoder, image->bytes + code.offset,
					       code.size, &decoded, ret->operands)))
		return false;
	ret->next_address = address + decoded.length;
	ret->mnemonic = decoded.mnemonic;
	ret->operand_count = decoded.operand_count_visible;
	return true;
}

uint64_t disassembler_memory_address(const struct disassembler *disassembler,
				     const struct instruction *instruction, unsigned operand)
{
	const ZydisDecodedOperand *memory = &instruction->operands[operand];
	if (operand >= instruction->operand_count || memory->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    memory->mem.index != ZYDIS_REGISTER_NONE)
		return 0;
	uint64_t displacement = memory->mem.disp.value;
	if (memory->mem.base == ZYDIS_REGISTER_RIP)
		return instruction->next_address + displacement;
	if (memory->mem.base == ZYDIS_REGISTER_EBX && disassembler->got)
		return (uint32_t)(disassembler->got + displacement);
	return memory->mem.base == ZYDIS_REGISTER_NONE ? (uint32_t)displacement : 0;
}

bool instruction_is_padding(const struct instruction *instruction)
{
	if (instruction->mnemonic != ZYDIS_MNEMONIC_LEA)
		return instruction->mnemonic == ZYDIS_MNEMONIC_NOP ||
		       instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
	/* `lea 0(%esi), %esi`, for processors without long no-ops */
	const ZydisDecodedOperandMem *source = &instruction->operands[1].mem;
	return source->base == instruction->operands[0].reg.value &&
	       source->index == ZYDIS_REGISTER_NONE && !source->disp.value;
}

bool operand_is_register(const ZydisDecodedOperand *operand, ZydisRegister whole)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
		       whole;
}
