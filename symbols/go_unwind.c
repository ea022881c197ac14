#include "symbols/go_unwind.h"

#include "symbols/disassembler.h"

enum { SEARCHED_INSTRUCTIONS_MAX = 256 };

static bool is_named(const struct go_function *function, const char *name)
{
	return g_str_equal(function->name, name);
}

static bool loads_stack_pointer(const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->mnemonic;
	if (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)
		return false;
	const ZydisDecodedOperand *target = instruction->operands;
	return instruction->operand_count && target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
	       target->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT &&
	       (operand_is_register(target, ZYDIS_REGISTER_RSP) ||
		operand_is_register(target, ZYDIS_REGISTER_ESP));
}

/* These few assembly functions run from top to bottom, on their caller's stack at first. */
static bool may_have_switched_stacks(const struct go_function *function, const struct image *image,
				     uint64_t address)
{
	if (!function->writes_stack_pointer)
		return false;
	struct disassembler disassembler;
	disassembler_init(&disassembler, image);
	struct instruction instruction = { .next_address = function->start };
	for (int i = 0; i < SEARCHED_INSTRUCTIONS_MAX; i++) {
		if (!disassembler_decode(&disassembler, instruction.next_address, &instruction))
			break;
		if (instruction.next_address > address)
			return false;
		if (loads_stack_pointer(&instruction))
			break;
	}
	return true;
}

static struct unwind_rule *rule_without_steps(enum unwind_kind kind, const struct image *image)
{
	struct unwind_rule *rule = unwind_rule_compile(NULL, image->is_i386);
	rule->kind = kind;
	return rule;
}

struct unwind_rule *go_unwind_rule(const struct go_table *table, const struct image *image,
				   uint64_t address)
{
	struct go_function function;
	int32_t size;
	if (!go_table_function_at(table, address, &function) ||
	    !go_function_frame_size(&function, address, &size))
		return NULL;
	/* Go's own tracebacks end at a signal handler; ours go on to what it interrupted. */
	if (function.is_top_frame && !is_named(&function, "runtime.sigtramp")) {
		struct unwind_rule *rule = rule_without_steps(UNWIND_OUTERMOST, image);
		/* A goroutine is given goexit's second byte to return to. */
		rule->ends_call = address == function.start;
		return rule;
	}
	if (may_have_switched_stacks(&function, image, address)) {
		/* The scheduler and a new thread never return. Others' callers are out of reach. */
		bool is_root = is_named(&function, "runtime.mcall") ||
			       is_named(&function, "runtime.clone");
		return rule_without_steps(is_root ? UNWIND_OUTERMOST : UNWIND_CALL, image);
	}
	struct unwind_rule *rule = unwind_rule_for_frame_size(size, image->is_i386);
	/* The signal handler makes it look as if the interrupted instruction had called these. */
	if (is_named(&function, "runtime.sigpanic") || is_named(&function, "runtime.asyncPreempt"))
		rule->kind = UNWIND_SIGNAL;
	return rule;
}
