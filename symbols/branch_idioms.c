#include "symbols/branch_idioms.h"

#include <string.h>

enum {
	DIRECT_CALL = 0xe8,
	DIRECT_CALL_SIZE = 5,
	INDIRECT_GROUP = 0xff,
	INDIRECT_CALL_SIZE_MAX = 7
};

static bool has_bytes(const uint8_t *code, size_t size, uint64_t offset, const char *bytes)
{
	size_t length = strlen(bytes);
	return offset <= size && length <= size - offset && !memcmp(code + offset, bytes, length);
}

/* Of an instruction without prefixes, from its ModRM byte and the byte after that. */
static unsigned indirect_call_size(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	bool is_absolute = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
	return 2 + has_sib + (mode == 2 || is_absolute ? 4 : mode == 1);
}

bool idiom_follows_call(const uint8_t *code, size_t size, uint64_t offset)
{
	if (offset >= size)
		return false;
	if (offset >= DIRECT_CALL_SIZE && code[offset - DIRECT_CALL_SIZE] == DIRECT_CALL)
		return true;
	for (unsigned length = 2; length <= INDIRECT_CALL_SIZE_MAX && length <= offset; length++) {
		const uint8_t *start = code + offset - length;
		if (start[0] == INDIRECT_GROUP && (start[1] >> 3 & 7) == 2 &&
		    indirect_call_size(start[1], start[2]) == length)
			return true;
	}
	return false;
}

bool idiom_is_speculation_trap(const uint8_t *code, size_t size, uint64_t offset)
{
	/* pause, lfence or both, and a jump back to them */
	return has_bytes(code, size, offset, "\xf3\x90\x0f\xae\xe8\xeb\xf9") ||
	       has_bytes(code, size, offset, "\xf3\x90\xeb\xfc") ||
	       has_bytes(code, size, offset, "\x0f\xae\xe8\xeb\xfb");
}

bool idiom_is_thunk(const uint8_t *code, size_t size, uint64_t offset)
{
	return offset < size && code[offset] == DIRECT_CALL &&
	       idiom_is_speculation_trap(code, size, offset + DIRECT_CALL_SIZE);
}

bool idiom_drops_word(const uint8_t *code, size_t size, uint64_t offset)
{
	/* lea 8(%rsp), %rsp and lea 4(%esp), %esp */
	return has_bytes(code, size, offset, "\x48\x8d\x64\x24\x08") ||
	       has_bytes(code, size, offset, "\x8d\x64\x24\x04");
}
