#include "record/prototypes/abi.h"

#include "runtime/protocol.h"

enum { VECTOR_ARGUMENTS = 8, WORD = 8 };

static bool has_class(const struct abi_type *type, enum abi_class class)
{
	return type->classes[0] == class || type->classes[1] == class;
}

static unsigned count_class(const struct abi_type *type, enum abi_class class)
{
	return (type->classes[0] == class) + (type->classes[1] == class);
}

static struct place take_registers(struct abi_cursor *cursor, const struct abi_type *type,
				   const uint8_t *integers)
{
	struct place place = { 0 };
	for (uint16_t i = 0; i < 2; i++) {
		struct piece piece = { .at = i * WORD, .size = WORD };
		if (type->classes[i] == CLASS_NONE)
			continue;
		if (type->classes[i] == CLASS_INTEGER) {
			piece.source = SOURCE_REGISTER;
			piece.reg = integers[cursor->integers++];
		} else if (i && type->classes[i] == CLASS_SSE_UP && type->classes[0] == CLASS_SSE) {
			place.pieces[0].size += WORD;
			continue;
		} else {
			piece.source = SOURCE_VECTOR;
			piece.reg = (uint8_t)cursor->vectors++;
		}
		place.pieces[place.count++] = piece;
	}
	return place;
}

struct place abi_place_result(struct abi_cursor *cursor, const struct abi_type *type)
{
	static const uint8_t integers[] = { RAX, RDX };
	cursor->is_lost = type->is_unknown;
	if (cursor->is_lost)
		return (struct place){ 0 };
	if (type->is_passed_by_reference || has_class(type, CLASS_MEMORY)) {
		struct place place = place_in(SOURCE_REGISTER, RAX, 0, WORD);
		place.is_indirect = true;
		cursor->integers++;
		return place;
	}
	if (has_class(type, CLASS_X87))
		return place_in(SOURCE_X87, 0, 0, sizeof(long double));
	return take_registers(&(struct abi_cursor){ 0 }, type, integers);
}

struct place abi_place_argument(struct abi_cursor *cursor, const struct abi_type *type)
{
	static const uint8_t integers[] = { RDI, RSI, RDX, RCX, R8, R9 };
	cursor->is_lost |= type->is_unknown;
	if (cursor->is_lost)
		return (struct place){ 0 };
	if (type->is_passed_by_reference) {
		struct place place = abi_place_argument(
			cursor, &(struct abi_type){ WORD, WORD, { CLASS_INTEGER } });
		place.is_indirect = true;
		return place;
	}
	if (!has_class(type, CLASS_MEMORY) && !has_class(type, CLASS_X87) &&
	    cursor->integers + count_class(type, CLASS_INTEGER) <= G_N_ELEMENTS(integers) &&
	    cursor->vectors + count_class(type, CLASS_SSE) <= VECTOR_ARGUMENTS)
		return take_registers(cursor, type, integers);
	/* Compilers disagree on a 128-bit integer that the registers have no room for. */
	cursor->is_lost = type->alignment == 2 * WORD && has_class(type, CLASS_INTEGER);
	if (cursor->is_lost)
		return (struct place){ 0 };
	uint64_t alignment = MAX(type->alignment, WORD);
	uint64_t offset = (cursor->stack + alignment - 1) / alignment * alignment;
	cursor->stack = offset + type->size;
	/* Past the return address. */
	return place_in(SOURCE_MEMORY, RSP, (int64_t)(offset + WORD), type->size);
}
