#include "record/sink/prologue.h"

#include "decoder/instruction.h"

#include <string.h>

enum { FUNCTION_BYTES_MAX = 128 << 10, PROLOGUE_BYTES = 128, MOVE_SIZE = 3 };

static bool uses_frame_pointer_at(const struct code_range *range, uint64_t address)
{
	return rule_needs_frame_pointer(
		code_file_rule(range->file, range->offset + (address - range->start)));
}

/* The address after the nearest `mov %rsp,%rbp` at which the CFI turns to that register; or 0. */
static uint64_t find_frame_setup(const struct code_range *range, const struct user_state *user,
				 uint64_t address)
{
	static const uint8_t move[MOVE_SIZE] = { 0x48, 0x89, 0xe5 };
	uint64_t reach = MIN(address - range->start, FUNCTION_BYTES_MAX);
	for (uint64_t back = MOVE_SIZE; back <= reach; back++) {
		uint64_t at = address - back;
		uint8_t code[MOVE_SIZE];
		if (!user->read(user->context, at, code, sizeof(code)))
			return 0;
		if (!memcmp(code, move, sizeof(move)) && !uses_frame_pointer_at(range, at) &&
		    uses_frame_pointer_at(range, at + MOVE_SIZE))
			return at + MOVE_SIZE;
	}
	return 0;
}

/* For a push of a register, and for adding a constant to %rsp or subtracting one; otherwise 0. */
static int64_t stack_growth(const uint8_t *code, size_t size)
{
	if ((size == 1 || (size == 2 && code[0] == 0x41)) && (code[size - 1] & 0xf8) == 0x50)
		return sizeof(uint64_t);
	if (size < 4 || code[0] != 0x48 || (code[1] != 0x81 && code[1] != 0x83) ||
	    (code[2] != 0xec && code[2] != 0xc4))
		return 0;
	int32_t constant = code[3] < 0x80 ? code[3] : code[3] - 0x100;
	if (code[1] == 0x81)
		memcpy(&constant, code + 3, sizeof(constant));
	return code[2] == 0xec ? constant : -(int64_t)constant;
}

bool prologue_frame_size(const struct code_range *range, const struct user_state *user,
			 uint64_t address, uint64_t *ret)
{
	uint64_t start = user->read && range->file ? find_frame_setup(range, user, address) : 0;
	uint8_t code[PROLOGUE_BYTES];
	size_t size = MIN(address - start, sizeof(code));
	if (!start || !user->read(user->context, start, code, size))
		return false;
	int64_t growth = 0;
	for (size_t at = 0; at < size;) {
		struct instruction next = instruction_decode(code + at, size - at, ptem_64bit);
		if (next.kind != INSTRUCTION_PLAIN)
			break;
		growth += stack_growth(code + at, next.size);
		at += next.size;
	}
	*ret = (uint64_t)growth;
	return growth >= 0;
}
