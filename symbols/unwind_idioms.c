#include "symbols/unwind_idioms.h"

#include "symbols/disassembler.h"

#include <string.h>

enum { ENTRY_INSTRUCTIONS_MAX = 128, EPILOGUE_INSTRUCTIONS_MAX = 64, CALL_SIZE_MAX = 7 };

/* The `size` bytes that end with the one at `offset`, or NULL. */
static const uint8_t *bytes_up_to(const struct image *image, uint64_t offset, size_t size)
{
	return offset < image->size && offset + 1 >= size ? image->bytes + offset + 1 - size : NULL;
}

/* Prefixes are not counted. `size` bytes may be read. */
static bool is_call(const uint8_t *code, size_t size)
{
	if (code[0] == 0xe8)
		return size == 5;
	unsigned mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
	if (code[0] != 0xff || operation != 2)
		return false;
	bool has_index = mode != 3 && base == 4;
	if (has_index && size > 2)
		base = code[2] & 7;
	size_t displacement = mode == 2 || (mode == 0 && base == 5) ? 4 : mode == 1;
	return size == 2 + has_index + displacement;
}

bool unwind_idioms_ends_call(const struct image *image, uint64_t offset)
{
	for (size_t size = 2; size <= CALL_SIZE_MAX; size++) {
		const uint8_t *code = bytes_up_to(image, offset, size);
		if (code && is_call(code, size))
			return true;
	}
	return false;
}

bool unwind_idioms_ends_syscall(const struct image *image, uint64_t offset)
{
	const uint8_t *code = bytes_up_to(image, offset, 7);
	return code && code[0] == 0xb8 &&
	       !memcmp(code + 5, image->is_i386 ? "\xcd\x80" : "\x0f\x05", 2);
}

bool unwind_idioms_is_sigreturn(const struct image *image, uint64_t offset)
{
	/* mov $15, %rax; syscall */
	static const uint8_t trampoline[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	const size_t size = sizeof(trampoline);
	const uint8_t *before = bytes_up_to(image, offset, size);
	const uint8_t *after = bytes_up_to(image, offset + size, size);
	return image->is_elf64 && ((before && !memcmp(before, trampoline, size)) ||
				   (after && !memcmp(after, trampoline, size)));
}

static bool sets_exit_number(const struct image *image, const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	if (instruction->mnemonic != ZYDIS_MNEMONIC_MOV ||
	    operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    (operands[0].reg.value != ZYDIS_REGISTER_EAX &&
	     operands[0].reg.value != ZYDIS_REGISTER_RAX) ||
	    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return false;
	uint64_t number = operands[1].imm.value.u; /* exit, or exit_group */
	return image->is_i386 ? number == 1 || number == 252 : number == 60 || number == 231;
}

uint64_t unwind_idioms_entry_end(const struct image *image)
{
	struct disassembler disassembler;
	disassembler_init(&disassembler, image);
	struct instruction instruction;
	uint64_t end = image->entry;
	bool is_exiting = false;
	for (int i = 0; i < ENTRY_INSTRUCTIONS_MAX; i++) {
		if (!disassembler_decode(&disassembler, end, &instruction) ||
		    instruction_is_padding(&instruction))
			break;
		end = instruction.next_address;
		is_exiting |= sets_exit_number(image, &instruction);
		ZydisMnemonic mnemonic = instruction.mnemonic;
		bool is_syscall =
			mnemonic == ZYDIS_MNEMONIC_SYSCALL || mnemonic == ZYDIS_MNEMONIC_INT;
		if (mnemonic == ZYDIS_MNEMONIC_RET)
			return image->entry;
		if (mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_HLT ||
		    mnemonic == ZYDIS_MNEMONIC_UD2 || (is_syscall && is_exiting))
			break;
	}
	return end;
}

/* `leave`, or its first half; or V8's way, which loads the caller's frame pointer in place. */
static bool ends_frame(const struct instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0], *from = to + 1;
	if (instruction->mnemonic != ZYDIS_MNEMONIC_MOV)
		return instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE;
	if (operand_is_register(to, ZYDIS_REGISTER_RSP))
		return operand_is_register(from, ZYDIS_REGISTER_RBP);
	return operand_is_register(to, ZYDIS_REGISTER_RBP) &&
	       from->type == ZYDIS_OPERAND_TYPE_MEMORY && from->mem.base == ZYDIS_REGISTER_RBP &&
	       from->mem.index == ZYDIS_REGISTER_NONE && !from->mem.disp.value;
}

static bool sets_frame_pointer(const struct instruction *instruction)
{
	for (unsigned i = 0; i < instruction->operand_count; i++)
		if (operand_is_register(&instruction->operands[i], ZYDIS_REGISTER_RBP) &&
		    instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			return true;
	return false;
}

bool unwind_idioms_leaves_by_frame_pointer(const struct image *image, uint64_t address)
{
	struct disassembler disassembler;
	disassembler_init(&disassembler, image);
	struct instruction instruction;
	for (int i = 0; i < EPILOGUE_INSTRUCTIONS_MAX; i++) {
		if (!disassembler_decode(&disassembler, address, &instruction))
			return false;
		if (ends_frame(&instruction))
			return true;
		ZydisMnemonic mnemonic = instruction.mnemonic;
		if (sets_frame_pointer(&instruction) || mnemonic == ZYDIS_MNEMONIC_RET ||
		    mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_UD2 ||
		    mnemonic == ZYDIS_MNEMONIC_HLT)
			return false;
		address = instruction.next_address;
		if (mnemonic != ZYDIS_MNEMONIC_JMP)
			continue;
		if (instruction.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		address += instruction.operands[0].imm.value.u;
	}
	return false;
}
