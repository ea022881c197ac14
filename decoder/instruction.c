#include "decoder/instruction.h"

#include <Zydis/Zydis.h>

static bool is_condition(const ZydisDecodedInstruction *decoded)
{
	if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return false;
	if (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F)
		return (decoded->opcode & 0xf0) == 0x80;
	/* Short conditional jumps; loop and jrcxz. */
	return decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
	       ((decoded->opcode & 0xf0) == 0x70 || (decoded->opcode & 0xfc) == 0xe0);
}

/* XOP, PadLock, ud0 and ud1. No Intel processor runs them, and libipt gives them other lengths. */
static bool is_foreign(const ZydisDecodedInstruction *decoded)
{
	if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP;
	return decoded->opcode_map == ZYDIS_OPCODE_MAP_0F &&
	       ((decoded->opcode & 0xfe) == 0xa6 || decoded->opcode == 0xb9 ||
		decoded->opcode == 0xff);
}

static enum instruction_kind classify(const ZydisDecodedInstruction *decoded)
{
	bool is_relative = decoded->raw.imm[0].is_relative;
	/* Near indirect calls and jumps are ff /2 and ff /4; the far ones are /3 and /5. */
	bool is_near_indirect = decoded->opcode == 0xff && decoded->raw.modrm.reg % 2 == 0;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		if (is_relative)
			return INSTRUCTION_CALL;
		return is_near_indirect ? INSTRUCTION_INDIRECT_CALL : INSTRUCTION_FAR_CALL;
	case ZYDIS_MNEMONIC_JMP:
		if (is_relative)
			return INSTRUCTION_JUMP;
		return is_near_indirect ? INSTRUCTION_INDIRECT_JUMP : INSTRUCTION_FAR_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return decoded->opcode < 0xca ? INSTRUCTION_RETURN : INSTRUCTION_FAR_RETURN;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_VMCALL:
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return INSTRUCTION_FAR_JUMP;
	case ZYDIS_MNEMONIC_SYSCALL:
		return decoded->machine_mode == ZYDIS_MACHINE_MODE_LONG_64
			       ? INSTRUCTION_SYSCALL
			       : INSTRUCTION_SYSCALL_I386;
	case ZYDIS_MNEMONIC_SYSENTER:
		return INSTRUCTION_SYSCALL_I386;
	case ZYDIS_MNEMONIC_INT:
		return (uint8_t)decoded->raw.imm[0].value.u == 0x80 ? INSTRUCTION_SYSCALL_I386
								    : INSTRUCTION_TRAP;
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_INTO:
		return INSTRUCTION_TRAP;
	case ZYDIS_MNEMONIC_UIRET:
		return INSTRUCTION_UNUSUAL;
	case ZYDIS_MNEMONIC_MOV:
		/* A write to a control register can end tracing. */
		return decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? INSTRUCTION_UNUSUAL
								  : INSTRUCTION_PLAIN;
	default:
		if (is_foreign(decoded))
			return INSTRUCTION_UNUSUAL;
		return is_condition(decoded) ? INSTRUCTION_CONDITION : INSTRUCTION_PLAIN;
	}
}

/* Prefixes, opcode, ModRM and SIB: all but the displacement and the immediates. */
static uint8_t shape_size_of(const ZydisDecodedInstruction *decoded)
{
	if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    decoded->mnemonic == ZYDIS_MNEMONIC_INT)
		return 0;
	if (decoded->raw.disp.size)
		return decoded->raw.disp.offset;
	return decoded->raw.imm[0].size ? decoded->raw.imm[0].offset : decoded->length;
}

struct instruction instruction_decode(const uint8_t *bytes, size_t size, enum pt_exec_mode mode)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;

	if (mode == ptem_64bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (mode == ptem_32bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
		return (struct instruction){ .kind = INSTRUCTION_UNUSUAL };

	struct instruction instruction = { .kind = classify(&decoded),
					   .size = decoded.length,
					   .shape_size = shape_size_of(&decoded) };
	if (instruction.kind != INSTRUCTION_PLAIN && decoded.raw.imm[0].is_relative)
		instruction.displacement = (int32_t)decoded.raw.imm[0].value.s;
	return instruction;
}
