#include "symbols/unwind_table.h"

#include "tests/unit/symbols/workbench.h"

#include <string.h>

enum { STACK = 0x7000, STACK_WORDS = 32 };

struct subject {
	struct unwind_table *table;
	const struct image *image;
};

static struct subject assemble(const char *text)
{
	assert_true(g_file_set_contents("program.s", text, -1, NULL));
	shell("cc -nostdlib -static program.s -o program");
	struct image *image = image_open("program", NULL);
	assert_non_null(image);
	return (struct subject){ unwind_table_create(image, "program"), image };
}

static const struct unwind_rule *rule_at(struct subject subject, const char *symbol, int distance)
{
	uint64_t address = address_of(symbol) + distance;
	return unwind_table_rule(subject.table, image_region_at(subject.image, address, 1).offset);
}

static bool read_nothing(G_GNUC_UNUSED const void *context, G_GNUC_UNUSED uint64_t address,
			 G_GNUC_UNUSED void *ret, G_GNUC_UNUSED size_t size)
{
	return false;
}

/* Which word of the stack the rule takes as the return address, or -1. */
static int64_t return_slot(const struct unwind_rule *rule, uint64_t ip)
{
	uint64_t words[STACK_WORDS];
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = i;
	struct unwind_memory memory = { STACK, (uint8_t *)words, sizeof(words), read_nothing };
	struct unwind_registers registers = { { [UNWIND_SP] = STACK, [UNWIND_IP] = ip },
					      1 << UNWIND_SP | 1 << UNWIND_IP };
	return unwind_rule_apply(rule, &memory, &registers) ? (int64_t)registers.values[UNWIND_IP]
							    : -1;
}

#define START ".globl _start; _start: hlt\n"
#define WITH_CFA(name, bytes) \
	name ": .cfi_startproc; .cfi_escape 0x0f, " bytes "; nop; .cfi_endproc\n"

static void evaluates_expressions(G_GNUC_UNUSED void **state)
{
	struct subject subject = assemble(
		START
			/* rsp + 8 + ((rip & 15) >= 11) * 8, as linkers describe the PLT */
			WITH_CFA("plt",
				 "11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22")
		/* rsp + 8 + *(rsp + 16) * 8, with a jump over a negation */
		WITH_CFA("load",
			 "13, 0x77, 8, 0x77, 16, 0x06, 0x38, 0x1e, 0x31, 0x28, 1, 0, 0x1f, 0x22")
			WITH_CFA("endless", "3, 0x2f, 0xfd, 0xff")
				WITH_CFA("underflow", "2, 0x31, 0x22")
					WITH_CFA("unknown_register", "2, 0x70, 0"));
	assert_int_equal(return_slot(rule_at(subject, "plt", 0), 0x40a), 0);
	assert_int_equal(return_slot(rule_at(subject, "plt", 0), 0x40b), 1);
	assert_int_equal(return_slot(rule_at(subject, "load", 0), 0), 2);
	assert_int_equal(return_slot(rule_at(subject, "endless", 0), 0), -1);
	assert_int_equal(return_slot(rule_at(subject, "underflow", 0), 0), -1);
	assert_int_equal(return_slot(rule_at(subject, "unknown_register", 0), 0), -1);
	unwind_table_destroy(subject.table);
}

#define ENTRY_CODE "call other; back: mov $60, %eax; syscall\n"

static void knows_entry_code_that_cfi_does_not_mark(G_GNUC_UNUSED void **state)
{
	const char *texts[] = {
		".globl _start; _start: " ENTRY_CODE "other: ret\n",
		".globl _start; _start: .cfi_startproc; " ENTRY_CODE ".cfi_endproc; other: ret\n",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		struct subject subject = assemble(texts[i]);
		assert_int_equal(rule_at(subject, "back", -1)->kind, UNWIND_OUTERMOST);
		assert_int_equal(rule_at(subject, "other", -1)->kind, UNWIND_OUTERMOST);
		assert_int_equal(rule_at(subject, "other", 0)->kind, UNWIND_UNKNOWN);
		unwind_table_destroy(subject.table);
	}
}

static void knows_a_trampoline_without_cfi(G_GNUC_UNUSED void **state)
{
	const int64_t saved_ip_slot = 21;
	struct subject subject = assemble(START "nop; restore: mov $15, %rax; syscall; end: nop\n");
	assert_int_equal(rule_at(subject, "restore", -1)->kind, UNWIND_SIGNAL);
	assert_int_equal(return_slot(rule_at(subject, "end", -1), 0), saved_ip_slot);
	unwind_table_destroy(subject.table);
}

static void knows_what_ends_a_call(G_GNUC_UNUSED void **state)
{
	struct subject subject =
		assemble(START "call _start; a: call *%r11; b: call *(%rsp); c: call *8(%rax); d:"
			       "call *a(%rip); e: call *999(%rax,%rbx,8); f: call *a(,%rbx,8); g:"
			       ".fill 8, 1, 0x90; jmp *%rax; h: nop\n");
	for (char name[] = "a"; name[0] <= 'h'; name[0]++)
		assert_int_equal(rule_at(subject, name, -1)->ends_call, name[0] != 'h');
	unwind_table_destroy(subject.table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORKBENCH_TEST(evaluates_expressions),
		WORKBENCH_TEST(knows_entry_code_that_cfi_does_not_mark),
		WORKBENCH_TEST(knows_a_trampoline_without_cfi),
		WORKBENCH_TEST(knows_what_ends_a_call),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
