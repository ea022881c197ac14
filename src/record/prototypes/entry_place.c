#include "record/prototypes/entry_place.h"

#include "runtime/protocol.h"

#include <string.h>

enum { WORD = 8, FIRST_VECTOR = 17, VECTORS = 16, VECTOR_SIZE = 16 };

struct location {
	Dwarf_Die *function;
	Dwarf_Attribute *attribute;
	/* The location is from a list, and so is meant for this very instruction. */
	bool is_exact;
};

static const uint8_t registers[] = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP,
				     R8,  R9,  R10, R11, 12,  13,  14,	15 };

static bool is_for_arguments(uint8_t reg)
{
	return reg == RDI || reg == RSI || reg == RDX || reg == RCX || reg == R8 || reg == R9;
}

static bool in_register(const struct location *where, uint64_t number, struct piece *ret)
{
	if (number - FIRST_VECTOR < VECTORS) {
		*ret = (struct piece){ SOURCE_VECTOR, (uint8_t)(number - FIRST_VECTOR),
				       .size = VECTOR_SIZE };
		return ret->reg < 8;
	}
	if (number >= G_N_ELEMENTS(registers))
		return false;
	*ret = (struct piece){ SOURCE_REGISTER, registers[number], .size = WORD };
	return where->is_exact || is_for_arguments(ret->reg);
}

static bool read_constant(const Dwarf_Op *op, struct piece *ret)
{
	bool is_literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;
	*ret = (struct piece){ SOURCE_CONSTANT, .size = WORD,
			       .operand =
				       is_literal ? op->atom - DW_OP_lit0 : (int64_t)op->number };
	return is_literal || (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

static bool read_block(const Dwarf_Block *block, struct piece *ret)
{
	*ret = (struct piece){ SOURCE_CONSTANT, .size = (uint16_t)MIN(block->length, WORD) };
	memcpy(&ret->operand, block->data, ret->size);
	return true;
}

/* At the entry, a register's entry value is the register. */
static bool read_entry_value(const struct location *where, const Dwarf_Op *op, struct piece *ret)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	return (op->atom == DW_OP_entry_value || op->atom == DW_OP_GNU_entry_value) &&
	       !dwarf_getlocation_attr(where->attribute, op, &inner) &&
	       !dwarf_getlocation(&inner, &ops, &count) && count == 1 && ops->atom >= DW_OP_reg0 &&
	       ops->atom <= DW_OP_reg31 && in_register(where, ops->atom - DW_OP_reg0, ret);
}

static bool read_piece(const struct location *where, const Dwarf_Op *op, size_t count,
		       struct piece *ret)
{
	if (count == 2 && op[1].atom == DW_OP_stack_value)
		return read_constant(op, ret) || read_entry_value(where, op, ret);
	if (count != 1)
		return false;
	if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
		return in_register(where, op->atom - DW_OP_reg0, ret);
	if (op->atom == DW_OP_regx)
		return in_register(where, op->number, ret);
	Dwarf_Block block;
	if (op->atom == DW_OP_implicit_value)
		return !dwarf_getlocation_implicit_value(where->attribute, op, &block) &&
		       read_block(&block, ret);
	*ret = (struct piece){ SOURCE_MEMORY, RSP, 0, VALUE_SIZE_MAX, (int64_t)op->number };
	if (op->atom == DW_OP_fbreg) {
		ret->operand = (int64_t)(op->number + WORD);
		return die_frame_base(where->function) == DW_OP_call_frame_cfa &&
		       (int64_t)op->number >= 0;
	}
	if (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg15)
		return false;
	ret->reg = registers[op->atom - DW_OP_breg0];
	return where->is_exact && (ret->reg == RSP ? ret->operand >= WORD : ret->reg != RBP);
}

static struct place read_expression(const struct location *where, const Dwarf_Op *ops, size_t count)
{
	struct place place = { 0 };
	uint64_t at = 0;
	for (size_t first = 0, end = 0;
	     first < count && place.count < PLACE_PIECES_MAX && at < VALUE_SIZE_MAX;
	     first = ++end) {
		for (; end < count && ops[end].atom != DW_OP_piece; end++)
			if (ops[end].atom == DW_OP_bit_piece)
				return place;
		uint64_t size = end < count ? MIN(ops[end].number, VALUE_SIZE_MAX) : VALUE_SIZE_MAX;
		struct piece piece;
		if (read_piece(where, ops + first, end - first, &piece)) {
			piece.at = (uint16_t)at;
			piece.size = (uint16_t)MIN(piece.size, size);
			place.pieces[place.count++] = piece;
		}
		at += size;
	}
	return place;
}

struct place entry_place(Dwarf_Die *function, Dwarf_Die *parameter, uint64_t entry)
{
	struct place place = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	int64_t constant = 0;
	if (die_constant(parameter, &constant))
		return place_in(SOURCE_CONSTANT, 0, constant, WORD);
	if (dwarf_attr(parameter, DW_AT_const_value, &attribute)) {
		place.count =
			!dwarf_formblock(&attribute, &block) && read_block(&block, place.pieces);
		return place;
	}
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
	    dwarf_getlocation_addr(&attribute, entry, &ops, &count, 1) != 1)
		return place;
	const struct location where = { function, &attribute,
					dwarf_formblock(&attribute, &block) != 0 };
	return read_expression(&where, ops, count);
}
