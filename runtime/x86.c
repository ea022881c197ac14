#include "runtime/x86.h"

/*
 * What follows each opcode:
 *   .  nothing     m  ModRM                 b  1 byte     z  2 or 4 bytes   w  2 bytes
 *   B  m, then b   Z  m, then z             e  3 bytes    v  2, 4 or 8      a  an address
 *   g  m, then b or z if it is `test`       r  a ModRM byte that always names registers
 *   p  it is a prefix    x  it begins a longer opcode    !  it is invalid    ?  it is not known
 */
static const char one_byte_forms[] = "mmmmbz!!mmmmbz!x"
				     "mmmmbz!!mmmmbz!!"
				     "mmmmbzp!mmmmbzp!"
				     "mmmmbzp!mmmmbzp!"
				     "pppppppppppppppp"
				     "................"
				     "!!xmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZ!Bmmmmmmmmmmmm"
				     "..........!....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.w..b!."
				     "mmmm!?!.mmmmmmmm"
				     "bbbbbbbbzz!b...."
				     "p.pp..gg......mm";
static const char two_byte_forms[] = "mmmm!.....!.!m.B"
				     "mmmmmmmmmmmmmmmm"
				     "rrrr!!!!mmmmmmmm"
				     "......!.x?x?????"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mm!!mmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

/* Reading past the end yields zeros, so one check of `at` serves an instruction. */
struct reader {
	const uint8_t *bytes;
	size_t size, at;
};

static uint8_t peek(const struct reader *reader)
{
	return reader->at < reader->size ? reader->bytes[reader->at] : 0;
}

static uint8_t take(struct reader *reader)
{
	uint8_t byte = peek(reader);
	reader->at++;
	return byte;
}

static int32_t take_signed(struct reader *reader, size_t size)
{
	int32_t value = 0;
	if (size == 1)
		value = (int32_t)(peek(reader) ^ 0x80) - 0x80;
	else if (size == 2 && reader->at + 2 <= reader->size)
		__builtin_memcpy(&value, reader->bytes + reader->at, 2);
	else if (size == 4 && reader->at + 4 <= reader->size)
		__builtin_memcpy(&value, reader->bytes + reader->at, 4);
	reader->at += size;
	return value;
}

static void take_prefixes(struct reader *reader, struct x86_instruction *ret)
{
	while (one_byte_forms[peek(reader)] == 'p') {
		uint8_t byte = take(reader);
		/* REX counts only as the last prefix. */
		ret->rex = byte >> 4 == 4 ? byte : 0;
		ret->has_fs |= byte == 0x64;
		ret->has_gs |= byte == 0x65;
		ret->has_operand_size |= byte == 0x66;
		ret->has_address_size |= byte == 0x67;
		ret->has_repne |= byte == 0xf2;
	}
	ret->prefixes_end = (uint8_t)reader->at;
}

/* 'd' is a ModRM byte and 4 more. */
static char take_vector_opcode(struct reader *reader, uint8_t first, struct x86_instruction *ret)
{
	ret->encoding = first == 0x62 ? X86_EVEX : X86_VEX3;
	if (first == 0xc5)
		ret->encoding = X86_VEX2;
	ret->map = first == 0xc5 ? 1 : take(reader) & (first == 0x62 ? 7 : 31);
	ret->second_register = ~take(reader) >> 3 & 15;
	reader->at += first == 0x62;
	ret->opcode = take(reader);
	switch (ret->map) {
	case 1:
		if (ret->opcode == 0x77)
			return '.';
		return (ret->opcode & 0xfc) == 0x70 || ret->opcode == 0xc2 ||
				       (ret->opcode >= 0xc4 && ret->opcode <= 0xc6)
			       ? 'B'
			       : 'm';
	case 2:
	case 5:
	case 6:
	case 9:
		return 'm';
	case 3:
	case 8:
		return 'B';
	case 10:
		return 'd';
	default:
		return '?';
	}
}

/* Returns its form. 'W' is a ModRM byte and 2 more. */
static char take_opcode(struct reader *reader, struct x86_instruction *ret)
{
	uint8_t first = ret->opcode = take(reader);
	if (first != 0x0f)
		return one_byte_forms[first] == 'x' || (first == 0x8f && (peek(reader) & 31) >= 8)
			       ? take_vector_opcode(reader, first, ret)
			       : one_byte_forms[first];
	ret->map = 1;
	ret->opcode = take(reader);
	if (ret->opcode == 0x78 && (ret->has_operand_size || ret->has_repne))
		return 'W';
	if (two_byte_forms[ret->opcode] != 'x')
		return two_byte_forms[ret->opcode];
	ret->map = ret->opcode == 0x38 ? 2 : 3;
	ret->opcode = take(reader);
	return ret->map == 2 ? 'm' : 'B';
}

static uint8_t take_modrm(struct reader *reader, struct x86_instruction *ret)
{
	ret->modrm_at = (uint8_t)reader->at;
	uint8_t modrm = take(reader);
	unsigned mod = modrm >> 6, base = modrm & 7;
	ret->is_rip_relative = mod == 0 && base == 5;
	if (mod != 3 && base == 4)
		base = take(reader) & 7;
	if (mod == 2 || (mod == 0 && base == 5))
		ret->displacement = take_signed(reader, 4);
	reader->at += mod == 1;
	return modrm;
}

static bool is_16_bit(const struct x86_instruction *instruction)
{
	return instruction->has_operand_size && !(instruction->rex & X86_REX_W);
}

static size_t immediate_size(char form, uint8_t modrm, const struct x86_instruction *instruction)
{
	size_t word = is_16_bit(instruction) ? 2 : 4;
	switch (form) {
	case 'b':
	case 'B':
	case 'r':
		return 1;
	case 'w':
	case 'W':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return word;
	case 'v':
		return instruction->rex & X86_REX_W ? 8 : word;
	case 'a':
		return instruction->has_address_size ? 4 : 8;
	case 'g':
		if (modrm & 0x30)
			return 0;
		return instruction->opcode & 1 ? word : 1;
	default:
		return 0;
	}
}

static enum x86_kind classify_one_byte(uint8_t opcode, uint8_t modrm, int32_t immediate)
{
	static const uint8_t group_5[8] = { [2] = X86_INDIRECT_CALL,
					    [3] = X86_FAR_BRANCH,
					    [4] = X86_INDIRECT_JUMP,
					    [5] = X86_FAR_BRANCH };
	switch (opcode) {
	case 0x70 ... 0x7f:
		return X86_CONDITION;
	case 0x8e:
		return (modrm >> 3 & 7) == 5 ? X86_USES_GS : X86_PLAIN;
	case 0xc2 ... 0xc3:
		return X86_RETURN;
	case 0xc7:
		return modrm == 0xf8 ? X86_TRANSACTION : X86_PLAIN;
	case 0xca ... 0xcb:
	case 0xcf:
		return X86_FAR_BRANCH;
	case 0xcc:
	case 0xf1:
	case 0xf4:
		return X86_TRAP;
	case 0xcd:
		return (uint8_t)immediate == 0x80 ? X86_INT_80 : X86_TRAP;
	case 0xe0 ... 0xe3:
		return X86_SHORT_CONDITION;
	case 0xe8:
		return X86_CALL;
	case 0xe9:
	case 0xeb:
		return X86_JUMP;

	case 0xff:
		return group_5[modrm >> 3 & 7];
	default:
		return X86_PLAIN;
	}
}

static enum x86_kind classify_two_byte(uint8_t opcode, uint8_t modrm)
{
	switch (opcode) {
	case 0x01:
		/* enclu and uiret. */
		return modrm == 0xd7 || modrm == 0xec ? X86_FAR_BRANCH : X86_PLAIN;
	case 0x05:
		return X86_SYSCALL;
	case 0x0b:
		return X86_TRAP;
	case 0x34:
		return X86_FAR_BRANCH;
	case 0x80 ... 0x8f:
		return X86_CONDITION;
	case 0xa9:
	case 0xb5:
		return X86_USES_GS;
	case 0xae:
		/* rdgsbase and wrgsbase. */
		return (modrm & 0xe8) == 0xc8 ? X86_USES_GS : X86_PLAIN;
	default:
		return X86_PLAIN;
	}
}

static enum x86_kind classify(const struct x86_instruction *instruction, char form, uint8_t modrm,
			      int32_t immediate)
{
	if (form == '!' || form == '?')
		return form == '!' ? X86_TRAP : X86_UNKNOWN;
	if (instruction->has_gs)
		return X86_USES_GS;
	if (instruction->encoding != X86_LEGACY || instruction->map > 1)
		return X86_PLAIN;
	enum x86_kind kind = instruction->map
				     ? classify_two_byte(instruction->opcode, modrm)
				     : classify_one_byte(instruction->opcode, modrm, immediate);
	/* Intel and AMD disagree on these. */
	if (kind >= X86_CONDITION && kind <= X86_RETURN && is_16_bit(instruction))
		return X86_UNKNOWN;
	return kind;
}

struct x86_instruction x86_decode(const uint8_t *bytes, size_t size)
{
	struct reader reader = { bytes, size < X86_SIZE_MAX ? size : X86_SIZE_MAX, 0 };
	struct x86_instruction instruction = { 0 };
	take_prefixes(&reader, &instruction);
	char form = take_opcode(&reader, &instruction);
	bool has_modrm = form == 'm' || form == 'g' || form == 'd' || (form >= 'A' && form <= 'Z');
	uint8_t modrm = has_modrm ? take_modrm(&reader, &instruction) : 0;
	int32_t immediate = take_signed(&reader, immediate_size(form, modrm, &instruction));
	if (!has_modrm)
		instruction.displacement = immediate;
	instruction.size = (uint8_t)reader.at;
	if (reader.at > reader.size)
		instruction.kind = reader.size == X86_SIZE_MAX ? X86_TRAP : X86_CUT;
	else
		instruction.kind = classify(&instruction, form, modrm, immediate);
	return instruction;
}

static bool only_loads(const struct x86_instruction *instruction, uint8_t modrm)
{
	uint8_t opcode = instruction->opcode;
	unsigned operation = modrm >> 3 & 7;
	if (instruction->map == 1)
		return opcode == 0x10 || opcode == 0x1f || opcode == 0x28 || opcode == 0x6f ||
		       (opcode >= 0x40 && opcode <= 0x5f) || (opcode & 0xf6) == 0xb6;
	if (instruction->map)
		return false;
	switch (opcode) {
	case 0x00 ... 0x3f:
		return opcode & 2 || opcode >= 0x38;
	case 0x80 ... 0x83:
		return operation == 7;
	case 0xf6 ... 0xf7:
		return operation == 0;
	default:
		return opcode == 0x63 || (opcode & 0xfe) == 0x84 || (opcode & 0xfe) == 0x8a ||
		       opcode == 0x8d;
	}
}

bool x86_may_store(const struct x86_instruction *instruction, const uint8_t *bytes)
{
	uint8_t opcode = instruction->opcode;
	/* mov to an absolute address, movs, stos, and maskmov. */
	if (instruction->map ? opcode == 0xf7
			     : (opcode >= 0xa2 && opcode <= 0xa5) || (opcode & 0xfe) == 0xaa)
		return true;
	if (!instruction->modrm_at)
		return false;
	const uint8_t *modrm = bytes + instruction->modrm_at;
	if (*modrm >> 6 == 3 || only_loads(instruction, *modrm))
		return false;
	bool is_on_stack = instruction->encoding == X86_LEGACY && (*modrm & 7) == 4 &&
			   modrm[1] == 0x24 && !(instruction->rex & (X86_REX_X | X86_REX_B));
	return !is_on_stack;
}
