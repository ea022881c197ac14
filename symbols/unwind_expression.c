#include "symbols/unwind_expression.h"

#include <dwarf.h>

enum { DEPTH_MAX = 32, OPERATIONS_MAX = 256, JUMP_SIZE = 3 };

struct machine {
	const struct unwind_memory *memory;
	const struct unwind_registers *registers;
	bool is_i386, failed;
	unsigned depth;
	uint64_t stack[DEPTH_MAX];
};

static uint64_t fail(struct machine *machine)
{
	machine->failed = true;
	return 0;
}

/* 32-bit values are kept sign-extended, since DWARF compares and divides with signs. */
static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == DEPTH_MAX)
		fail(machine);
	else
		machine->stack[machine->depth++] =
			machine->is_i386 ? (uint64_t)(int32_t)value : value;
}

static uint64_t pop(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth] : fail(machine);
}

static uint64_t pick(struct machine *machine, uint64_t index)
{
	return index < machine->depth ? machine->stack[machine->depth - 1 - index] : fail(machine);
}

static uint64_t as_unsigned(const struct machine *machine, uint64_t value)
{
	return machine->is_i386 ? (uint32_t)value : value;
}

static uint64_t own_register(struct machine *machine, int number)
{
	if (number < 0 || !(machine->registers->known >> number & 1))
		return fail(machine);
	return machine->registers->values[number];
}

static uint64_t dwarf_register(struct machine *machine, uint64_t number)
{
	return own_register(machine, unwind_register_from_dwarf(number, machine->is_i386));
}

static uint64_t load(struct machine *machine, uint64_t size)
{
	uint64_t value, address = as_unsigned(machine, pop(machine));
	if (machine->failed ||
	    !unwind_memory_read(machine->memory, address, machine->is_i386, &value))
		return fail(machine);
	return size < sizeof(value) ? value & ((UINT64_C(1) << size * 8) - 1) : value;
}

static uint64_t compare(struct machine *machine, uint8_t atom, int64_t left, int64_t right)
{
	switch (atom) {
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return left < right;
	case DW_OP_le:
		return left <= right;
	case DW_OP_gt:
		return left > right;
	case DW_OP_ge:
		return left >= right;
	default:
		return fail(machine);
	}
}

static uint64_t combine(struct machine *machine, uint8_t atom)
{
	uint64_t right = pop(machine), left = pop(machine);
	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? as_unsigned(machine, left) >> right : 0;
	case DW_OP_shra:
		return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
	default:
		return compare(machine, atom, (int64_t)left, (int64_t)right);
	}
}

/* Takes the operands of an operation that pushes one value, and gives that value. */
static uint64_t compute(struct machine *machine, const Dwarf_Op *operation)
{
	uint8_t atom = operation->atom;
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return atom - DW_OP_lit0;
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return operation->number;
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return dwarf_register(machine, atom - DW_OP_breg0) + operation->number;
	switch (atom) {
	case DW_OP_bregx:
		return dwarf_register(machine, operation->number) + operation->number2;
	case DW_OP_call_frame_cfa:
		return own_register(machine, UNWIND_CFA);
	case DW_OP_dup:
		return pick(machine, 0);
	case DW_OP_over:
		return pick(machine, 1);
	case DW_OP_pick:
		return pick(machine, operation->number);
	case DW_OP_deref:
		return load(machine, sizeof(uint64_t));
	case DW_OP_deref_size:
		return load(machine, operation->number);
	case DW_OP_plus_uconst:
		return pop(machine) + operation->number;
	case DW_OP_neg:
		return -pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	default:
		return combine(machine, atom);
	}
}

/* The index of the operation that a jump leads to; `count` stands for the end. */
static size_t jump(struct machine *machine, const struct unwind_expression *expression,
		   const Dwarf_Op *from)
{
	uint64_t target = from->offset + JUMP_SIZE + (uint64_t)(int16_t)from->number;
	for (size_t i = 0; i < expression->count; i++)
		if (expression->operations[i].offset == target)
			return i;
	if ((int64_t)target <= (int64_t)expression->operations[expression->count - 1].offset)
		fail(machine);
	return expression->count;
}

/* Returns the index of the next operation. */
static size_t execute(struct machine *machine, const struct unwind_expression *expression,
		      size_t index)
{
	const Dwarf_Op *operation = &expression->operations[index];
	switch (operation->atom) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap: {
		uint64_t top = pop(machine), below = pop(machine);
		push(machine, top);
		push(machine, below);
		break;
	}
	case DW_OP_skip:
		return jump(machine, expression, operation);
	case DW_OP_bra:
		return pop(machine) ? jump(machine, expression, operation) : index + 1;
	default:
		push(machine, compute(machine, operation));
	}
	return index + 1;
}

bool unwind_expression_evaluate(const struct unwind_expression *expression,
				const struct unwind_memory *memory,
				const struct unwind_registers *registers, uint64_t *ret)
{
	struct machine machine = { memory, registers, expression->is_i386 };
	size_t next = 0;
	for (int done = 0; next < expression->count; done++) {
		if (machine.failed || done == OPERATIONS_MAX)
			return false;
		next = execute(&machine, expression, next);
	}
	*ret = as_unsigned(&machine, pop(&machine));
	return !machine.failed;
}
