#include "symbols/stack_use.h"

#include "symbols/disassembler.h"

/* Such routines are written by hand, and are short. */
enum { ROUTINE_SIZE_MAX = 2048, OPCODE_STORE = 0x89, OPCODE_LOAD = 0x8b, REGISTER_SP = 4 };

/* One pass over a function in the order of its addresses. */
struct reading {
	bool is_i386;
	/* General registers that hold an address in this stack, or a value from it. A bit for each.
	 */
	uint32_t derived, from_frame;
	bool has_moved_stack;
	bool reads_return_address, stores_stack, copies_stack;
	/* The last value that the stack pointer was given is of another stack. */
	bool is_elsewhere;
	bool calls_elsewhere, saved_before_leaving;
};

/* Most functions are ruled out without decoding: by no `mov` to the stack pointer, */
static bool may_load_stack(const uint8_t *code, size_t size, bool is_i386)
{
	for (size_t i = 1; i + 1 < size; i++) {
		/* Opcode and ModRM at once, since the opcodes alone are too common to predict. */
		unsigned pair = code[i] << 8 | code[i + 1];
		if ((pair & 0xff38) == (OPCODE_LOAD << 8 | REGISTER_SP << 3) &&
		    (is_i386 || (code[i - 1] & 0xfc) == 0x48))
			return true;
		if ((pair & 0xffc7) == (OPCODE_STORE << 8 | 0xc0 | REGISTER_SP) &&
		    (is_i386 || (code[i - 1] & 0xf9) == 0x48))
			return true;
	}
	return false;
}

/* and by no `mov (%rsp), %reg` near the start. */
static bool may_read_return_address(const uint8_t *code, size_t size)
{
	const size_t reach = 256;
	for (size_t i = 0; i + 2 < MIN(size, reach); i++) {
		if (code[i] == OPCODE_LOAD && (code[i + 1] & 0x87) == REGISTER_SP &&
		    code[i + 2] == 0x24 &&
		    (!(code[i + 1] & 0x40) || (i + 3 < size && !code[i + 3])))
			return true;
	}
	return false;
}

static uint32_t bit_of(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? 1U << (whole - ZYDIS_REGISTER_RAX)
		       : 0;
}

static bool is_stack_pointer(ZydisRegister name)
{
	return bit_of(name) == 1U << REGISTER_SP;
}

static bool is_derived(const struct reading *reading, ZydisRegister name)
{
	return is_stack_pointer(name) || reading->derived & bit_of(name);
}

static void read_store(struct reading *reading, const ZydisDecodedOperand *target,
		       const ZydisDecodedOperand *source)
{
	if (source->type == ZYDIS_OPERAND_TYPE_REGISTER && is_derived(reading, source->reg.value) &&
	    !is_derived(reading, target->mem.base))
		reading->stores_stack = true;
}

static void read_move(struct reading *reading, const struct instruction *instruction)
{
	const ZydisDecodedOperand *target = &instruction->operands[0];
	const ZydisDecodedOperand *source = &instruction->operands[1];
	if (target->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		read_store(reading, target, source);
		return;
	}
	bool is_memory = source->type == ZYDIS_OPERAND_TYPE_MEMORY;
	bool is_load = is_memory && instruction->mnemonic == ZYDIS_MNEMONIC_MOV;
	ZydisRegister origin = is_memory				     ? source->mem.base
			       : source->type == ZYDIS_OPERAND_TYPE_REGISTER ? source->reg.value
									     : ZYDIS_REGISTER_NONE;
	bool stays = !is_load && is_derived(reading, origin);
	/* A function with alloca keeps its old stack pointer in its frame. i386 has arguments
	 * there. */
	bool is_from_frame = is_load ? is_derived(reading, origin) &&
					       !(reading->is_i386 && source->mem.disp.value > 0)
				     : reading->from_frame & bit_of(origin);
	if (is_load && is_stack_pointer(origin) && !source->mem.disp.value &&
	    !reading->has_moved_stack)
		reading->reads_return_address = true;
	if (is_stack_pointer(target->reg.value)) {
		reading->has_moved_stack = true;
		if (is_memory && !is_load && is_stack_pointer(origin))
			return;
		reading->is_elsewhere = !stays && !is_from_frame;
		reading->saved_before_leaving = reading->stores_stack || reading->copies_stack;
		return;
	}
	uint32_t bit = bit_of(target->reg.value);
	/* Boost's switch hands the old stack pointer over as its result. */
	if (target->reg.value == ZYDIS_REGISTER_RAX || target->reg.value == ZYDIS_REGISTER_EAX)
		reading->copies_stack = !is_memory && is_stack_pointer(origin);
	reading->derived = stays ? reading->derived | bit : reading->derived & ~bit;
	reading->from_frame =
		is_from_frame ? reading->from_frame | bit : reading->from_frame & ~bit;
}

static void read_instruction(struct reading *reading, const struct instruction *instruction)
{
	const ZydisDecodedOperand *first = instruction->operands;
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_LEA:
		read_move(reading, instruction);
		break;
	case ZYDIS_MNEMONIC_CALL:
		reading->calls_elsewhere |= reading->is_elsewhere;
		break;
	case ZYDIS_MNEMONIC_PUSH:
		reading->has_moved_stack = true;
		break;
	case ZYDIS_MNEMONIC_SUB:
		reading->has_moved_stack |= first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
					    is_stack_pointer(first->reg.value);
		break;
	default:
		break;
	}
}

enum stack_use stack_use_of(const struct extent *extent, const struct image *image)
{
	size_t size = extent->end - extent->start;
	if (extent->source == EXTENT_NONE || extent->source == EXTENT_STUB ||
	    size > ROUTINE_SIZE_MAX || extent->end > image->size)
		return STACK_ORDINARY;
	const uint8_t *code = image->bytes + extent->start;
	bool may_load = may_load_stack(code, size, image->is_i386);
	if (!may_load && !may_read_return_address(code, size))
		return STACK_ORDINARY;

	struct disassembler disassembler;
	disassembler_init(&disassembler, image);
	uint64_t start = image_address_of(image, extent->start);
	struct reading reading = { .is_i386 = image->is_i386 };
	struct instruction instruction = { .next_address = start };
	while (instruction.next_address - start < size &&
	       disassembler_decode(&disassembler, instruction.next_address, &instruction)) {
		read_instruction(&reading, &instruction);
		/* What it reads at the stack pointer from here on is its own. */
		if (!may_load && reading.has_moved_stack && !reading.reads_return_address)
			return STACK_ORDINARY;
	}

	if (reading.calls_elsewhere)
		return STACK_HOPS;
	if (reading.is_elsewhere)
		return reading.saved_before_leaving ? STACK_SWAPS : STACK_LOADS;
	return reading.reads_return_address && reading.stores_stack ? STACK_MARKS : STACK_ORDINARY;
}
