#include "symbols/unwind_rule.h"

#include "symbols/unwind_expression.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>
#include <sys/ucontext.h>

enum {
	/* The registers that a call leaves alone: bx, bp, and r12 to r15, or si and di. */
	PRESERVED_X86_64 = 1 << 3 | 1 << UNWIND_BP | 0xf << 12,
	PRESERVED_I386 = 1 << 3 | 1 << UNWIND_BP | 3 << 4,
};

int unwind_register_from_dwarf(uint64_t number, bool is_i386)
{
	static const uint8_t from_i386[] = { 0, 2, 1, 3, UNWIND_SP, UNWIND_BP, 4, 5, UNWIND_IP };
	if (is_i386)
		return number < G_N_ELEMENTS(from_i386) ? from_i386[number] : -1;
	return number <= UNWIND_IP ? (int)number : -1;
}

static bool set_sum(struct unwind_step *step, int base, uint64_t offset)
{
	if (base < 0 || (int64_t)offset != (int32_t)offset)
		return false;
	step->base = (uint8_t)base;
	step->offset = (int32_t)offset;
	return true;
}

/* Nearly every expression is a register plus a constant. */
static bool simplify(struct unwind_step *step, const Dwarf_Op *operations, size_t count,
		     bool is_i386)
{
	if (!count || count > 2 || (count == 2 && operations->atom != DW_OP_call_frame_cfa))
		return false;
	const Dwarf_Op *last = &operations[count - 1];
	if (last->atom == DW_OP_call_frame_cfa)
		return set_sum(step, UNWIND_CFA, 0);
	if (last->atom == DW_OP_plus_uconst && count == 2)
		return set_sum(step, UNWIND_CFA, last->number);
	if (last->atom == DW_OP_regx) {
		step->is_load = false;
		return set_sum(step, unwind_register_from_dwarf(last->number, is_i386), 0);
	}
	if (last->atom == DW_OP_bregx)
		return set_sum(step, unwind_register_from_dwarf(last->number, is_i386),
			       last->number2);
	return last->atom >= DW_OP_breg0 && last->atom <= DW_OP_breg31 &&
	       set_sum(step, unwind_register_from_dwarf(last->atom - DW_OP_breg0, is_i386),
		       last->number);
}

static void add_step(struct unwind_rule *rule, int target, const Dwarf_Op *operations, size_t count)
{
	bool is_value = operations[count - 1].atom == DW_OP_stack_value;
	struct unwind_step step = { .target = (uint8_t)target,
				    .is_load = !is_value && target != UNWIND_CFA };
	count -= is_value;
	if (!simplify(&step, operations, count, rule->is_i386)) {
		step.expression = g_malloc(sizeof(*step.expression) + count * sizeof(*operations));
		step.expression->is_i386 = rule->is_i386;
		step.expression->count = count;
		memcpy(step.expression->operations, operations, count * sizeof(*operations));
	}
	bool is_default = target == UNWIND_SP && !step.expression && !step.is_load &&
			  step.base == UNWIND_CFA && !step.offset;
	if (!is_default)
		rule->steps[rule->step_count++] = step;
}

static enum unwind_kind add_steps(struct unwind_rule *rule, Dwarf_Frame *frame)
{
	bool is_signal;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op room[3], *operations;
	size_t count;
	if (unwind_register_from_dwarf(return_column, rule->is_i386) != UNWIND_IP ||
	    dwarf_frame_register(frame, return_column, room, &operations, &count))
		return UNWIND_UNKNOWN;
	if (!count)
		return operations ? UNWIND_OUTERMOST : UNWIND_UNKNOWN;
	if (dwarf_frame_cfa(frame, &operations, &count) || !count)
		return UNWIND_UNKNOWN;
	add_step(rule, UNWIND_CFA, operations, count);
	/* "Undefined" is not heeded for other registers: it is libdw's default for %rbx. */
	for (int column = 0; column <= return_column; column++) {
		if (dwarf_frame_register(frame, column, room, &operations, &count))
			return UNWIND_UNKNOWN;
		if (count)
			add_step(rule, unwind_register_from_dwarf(column, rule->is_i386),
				 operations, count);
	}
	return is_signal ? UNWIND_SIGNAL : UNWIND_CALL;
}

static void note_if_usual(struct unwind_rule *rule)
{
	if (rule->kind != UNWIND_CALL || rule->is_i386 || rule->steps->expression ||
	    rule->steps->base == UNWIND_CFA)
		return;
	int32_t lowest = 0;
	uint32_t targets = 0;
	for (unsigned i = 1; i < rule->step_count; i++) {
		const struct unwind_step *step = &rule->steps[i];
		if (step->expression || !step->is_load || step->base != UNWIND_CFA ||
		    step->offset > -(int32_t)sizeof(uint64_t) || step->offset < -UINT16_MAX)
			return;
		lowest = MIN(lowest, step->offset);
		targets |= 1U << step->target;
	}
	rule->saved_size = (uint16_t)-lowest;
	rule->saved_registers = targets;
}

static size_t rule_size(size_t step_count)
{
	return sizeof(struct unwind_rule) + step_count * sizeof(struct unwind_step);
}

struct unwind_rule *unwind_rule_compile(Dwarf_Frame *frame, bool is_i386)
{
	struct unwind_rule *rule = g_malloc0(rule_size(UNWIND_REGISTERS));
	rule->is_i386 = is_i386;
	rule->kind = frame ? add_steps(rule, frame) : UNWIND_UNKNOWN;
	note_if_usual(rule);
	return g_realloc(rule, rule_size(rule->step_count));
}

struct unwind_rule *unwind_rule_for_frame_size(int32_t size, bool is_i386)
{
	int32_t word = is_i386 ? 4 : 8;
	struct unwind_rule *rule = g_malloc0(rule_size(2));
	rule->kind = UNWIND_CALL;
	rule->is_i386 = is_i386;
	rule->steps[rule->step_count++] =
		(struct unwind_step){ UNWIND_CFA, UNWIND_SP, false, size + word };
	rule->steps[rule->step_count++] =
		(struct unwind_step){ UNWIND_IP, UNWIND_CFA, true, -word };
	note_if_usual(rule);
	return rule;
}

struct unwind_rule *unwind_rule_for_sigreturn(void)
{
	static const uint8_t places[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					  REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
					  REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
	struct unwind_rule *rule = g_malloc0(rule_size(UNWIND_REGISTERS));
	rule->kind = UNWIND_SIGNAL;
	rule->steps[rule->step_count++] =
		(struct unwind_step){ UNWIND_CFA, UNWIND_SP, false,
				      offsetof(ucontext_t, uc_mcontext.gregs) };
	for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
		rule->steps[rule->step_count++] =
			(struct unwind_step){ (uint8_t)i, UNWIND_CFA, true,
					      places[i] * (int32_t)sizeof(greg_t) };
	return rule;
}

void unwind_rule_destroy(struct unwind_rule *rule)
{
	for (unsigned i = 0; rule && i < rule->step_count; i++)
		g_free(rule->steps[i].expression);
	g_free(rule);
}

static inline bool take_step(const struct unwind_step *step, bool is_i386,
			     const struct unwind_memory *memory,
			     const struct unwind_registers *registers, uint64_t *ret)
{
	if (G_UNLIKELY(step->expression)) {
		if (!unwind_expression_evaluate(step->expression, memory, registers, ret))
			return false;
	} else {
		if (!(registers->known >> step->base & 1))
			return false;
		*ret = registers->values[step->base] + (uint64_t)step->offset;
	}
	if (is_i386)
		*ret = (uint32_t)*ret;
	return !step->is_load || unwind_memory_read(memory, *ret, is_i386, ret);
}

static G_GNUC_NO_INLINE bool apply_any(const struct unwind_rule *rule,
				       const struct unwind_memory *memory,
				       struct unwind_registers *registers)
{
	uint64_t values[UNWIND_REGISTERS];
	unsigned count = rule->step_count;
	registers->known &= ~(1U << UNWIND_CFA);
	if (!count || !take_step(rule->steps, rule->is_i386, memory, registers, &values[0]))
		return false;
	registers->values[UNWIND_CFA] = values[0];
	registers->known |= 1U << UNWIND_CFA;

	uint32_t known = registers->known & (rule->is_i386 ? PRESERVED_I386 : PRESERVED_X86_64);
	known |= 1U << UNWIND_SP;
	for (unsigned i = 1; i < count; i++) {
		uint32_t bit = 1U << rule->steps[i].target;
		values[i] = 0;
		bool found =
			take_step(&rule->steps[i], rule->is_i386, memory, registers, &values[i]);
		known = found ? known | bit : known & ~bit;
	}
	registers->values[UNWIND_SP] = values[0];
	for (unsigned i = 1; i < count; i++)
		registers->values[rule->steps[i].target] = values[i];
	registers->known = known;
	return known >> UNWIND_IP & known >> UNWIND_SP & 1;
}

bool unwind_rule_apply(const struct unwind_rule *rule, const struct unwind_memory *memory,
		       struct unwind_registers *registers)
{
	const struct unwind_step *steps = rule->steps;
	if (!rule->saved_size || !(registers->known >> steps->base & 1))
		return apply_any(rule, memory, registers);
	uint64_t cfa = registers->values[steps->base] + (uint64_t)steps->offset;
	uint64_t inside = cfa - memory->address;
	if (inside > memory->size || inside < rule->saved_size)
		return apply_any(rule, memory, registers);
	const uint8_t *frame = memory->bytes + inside;
	registers->values[UNWIND_SP] = cfa;
	for (unsigned i = 1, count = rule->step_count; i < count; i++)
		memcpy(&registers->values[steps[i].target], frame + steps[i].offset,
		       sizeof(uint64_t));
	registers->known =
		(registers->known & PRESERVED_X86_64) | 1U << UNWIND_SP | rule->saved_registers;
	return true;
}
