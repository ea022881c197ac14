/* The runtime's instruction decoder, against Zydis. */
#include "decoder/instruction.h"
#include "runtime/x86.h"

#include <Zydis/Zydis.h>
#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

struct reference {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode_reference(const uint8_t *bytes, struct reference *ret)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, X86_SIZE_MAX, &ret->instruction,
						   ret->operands)) &&
	       ret->instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX &&
	       ret->instruction.meta.category != ZYDIS_CATEGORY_KNC &&
	       ret->instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNC &&
	       ret->instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNCV;
}

static void expect(bool is_true, const char *what, const uint8_t *bytes,
		   const struct reference *reference)
{
	if (is_true)
		return;
	for (size_t i = 0; i < reference->instruction.length; i++)
		print_error("%02x ", bytes[i]);
	fail_msg("%s: %s", ZydisMnemonicGetString(reference->instruction.mnemonic), what);
}

static bool fits_kind(enum x86_kind ours, enum instruction_kind theirs)
{
	static const uint8_t kinds[] = {
		[X86_CONDITION] = INSTRUCTION_CONDITION,
		[X86_SHORT_CONDITION] = INSTRUCTION_CONDITION,
		[X86_JUMP] = INSTRUCTION_JUMP,
		[X86_CALL] = INSTRUCTION_CALL,
		[X86_INDIRECT_JUMP] = INSTRUCTION_INDIRECT_JUMP,
		[X86_INDIRECT_CALL] = INSTRUCTION_INDIRECT_CALL,
		[X86_RETURN] = INSTRUCTION_RETURN,
		[X86_SYSCALL] = INSTRUCTION_SYSCALL,
		[X86_INT_80] = INSTRUCTION_SYSCALL_I386,
	};
	bool is_plain = theirs == INSTRUCTION_PLAIN || theirs == INSTRUCTION_UNUSUAL;
	if (ours == X86_TRAP)
		return is_plain || theirs == INSTRUCTION_TRAP;
	return ours == X86_PLAIN ? is_plain : kinds[ours] == theirs;
}

static void check_operands(const uint8_t *bytes, const struct x86_instruction *ours,
			   const struct reference *reference)
{
	bool is_rip_relative = false;
	for (size_t i = 0; i < reference->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &reference->operands[i];
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		ZydisRegister base = operand->mem.base;
		if (base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_EIP) {
			is_rip_relative = true;
			expect(ours->displacement == operand->mem.disp.value, "displacement", bytes,
			       reference);
		}
		bool is_visible = operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN ||
				  reference->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;
		if (ours->kind == X86_PLAIN && is_visible &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_ESP)
			expect(x86_may_store(ours, bytes), "it stores", bytes, reference);
	}
	expect(ours->is_rip_relative == is_rip_relative, "rip-relative", bytes, reference);
}

/* Returns whether the bytes were an instruction that is translated. */
static bool check(const uint8_t bytes[X86_SIZE_MAX])
{
	struct reference reference;
	if (!decode_reference(bytes, &reference))
		return false;
	struct x86_instruction ours = x86_decode(bytes, X86_SIZE_MAX);
	const ZydisDecodedInstruction *theirs = &reference.instruction;
	if (ours.kind == X86_UNKNOWN)
		expect(ours.has_operand_size && theirs->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE,
		       "unknown", bytes, &reference);
	if (ours.kind > X86_CUT || theirs->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    theirs->meta.category == ZYDIS_CATEGORY_VTX)
		return false;
	struct instruction traced = instruction_decode(bytes, X86_SIZE_MAX, ptem_64bit);
	expect(ours.size == theirs->length, "size", bytes, &reference);
	expect(fits_kind(ours.kind, traced.kind), "kind", bytes, &reference);
	if (ours.kind >= X86_CONDITION && ours.kind <= X86_CALL)
		expect(ours.displacement == traced.displacement, "target", bytes, &reference);
	expect(x86_decode(bytes, ours.size - 1U).kind == X86_CUT, "cut", bytes, &reference);
	check_operands(bytes, &ours, &reference);
	return true;
}

static void test_every_legacy_opcode_with_every_modrm(G_GNUC_UNUSED void **state)
{
	static const char *const starts[] = { "",     "\x66", "\x67",	  "\xf2",
					      "\xf3", "\x48", "\x66\x4d", "\x41\x66" };
	static const char *const maps[] = { "", "\x0f", "\x0f\x38", "\x0f\x3a" };
	size_t count = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(starts) * G_N_ELEMENTS(maps); i++) {
		for (unsigned code = 0; code <= UINT16_MAX; code++) {
			uint8_t bytes[2 * X86_SIZE_MAX];
			memset(bytes, i % 2 ? 0x25 : 0xb4, sizeof(bytes));
			char *end =
				g_stpcpy(g_stpcpy((char *)bytes, starts[i / G_N_ELEMENTS(maps)]),
					 maps[i % G_N_ELEMENTS(maps)]);
			memcpy(end, &code, 2);
			count += check(bytes);
		}
	}
	assert_in_range(count, 700000, SIZE_MAX);
}

static void test_random_vector_and_other_instructions(G_GNUC_UNUSED void **state)
{
	static const uint8_t firsts[] = { 0xc4, 0xc5, 0x62, 0x8f, 0 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (size_t i = 0; i < G_N_ELEMENTS(firsts); i++) {
		size_t count = 0;
		for (int round = 0; round < 600000; round++) {
			uint32_t words[4];
			for (size_t j = 0; j < G_N_ELEMENTS(words); j++)
				words[j] = g_rand_int(random);
			uint8_t *bytes = (uint8_t *)words;
			bytes[0] = firsts[i] ?: bytes[0];
			count += check(bytes);
		}
		assert_in_range(count, 1000, SIZE_MAX);
	}
}

static void test_what_cannot_be_translated_is_named(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *bytes;
		enum x86_kind kind;
	} cases[] = {
		{ "\x65\x48\x8b\x03", X86_USES_GS },
		{ "\xf3\x48\x0f\xae\xd8", X86_USES_GS },
		{ "\x8e\xe8", X86_USES_GS },
		{ "\x48\xcf", X86_FAR_BRANCH },
		{ "\xff\x28", X86_FAR_BRANCH },
		{ "\xc7\xf8\x01\x01\x01\x01", X86_TRANSACTION },
		{ "\xd5\x10\x01\xc0", X86_UNKNOWN },
		{ "\x66\xc3", X86_UNKNOWN },
		{ "\x66\x66\x48\xe8\x01\x01\x01\x01", X86_CALL },
		{ "\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x90", X86_TRAP },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(
			x86_decode((const uint8_t *)cases[i].bytes, strlen(cases[i].bytes)).kind,
			cases[i].kind);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_legacy_opcode_with_every_modrm),
		cmocka_unit_test(test_random_vector_and_other_instructions),
		cmocka_unit_test(test_what_cannot_be_translated_is_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
