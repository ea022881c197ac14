#include "symbols/image.h"
#include "tests/unit/symbols/workbench.h"

/* The functions of the stubs that `caller` calls, in order, with the targets as objdump sees them.
 */
static char *stubs_called_by(struct binary *binary, const char *caller)
{
	g_autofree char *output =
		shell_output("objdump -d --no-show-raw-insn --disassemble=%s program |"
			     " awk '$2 ~ /^call/ { printf \"%%s \", $3 }'",
			     caller);
	g_auto(GStrv) targets = g_strsplit(g_strchomp(output), " ", -1);
	GString *names = g_string_new(NULL);
	for (char **target = targets; *target; target++) {
		uint64_t address = g_ascii_strtoull(*target, NULL, 16);
		const struct function *function = function_at_address(binary, address);
		if (function->role != FUNCTION_STUB)
			continue;
		assert_int_equal(binary_address_of(binary, function->start), address);
		g_string_append_printf(names, "%s ", function->has_symbol ? function->name : "?");
	}
	return g_strchomp(g_string_free(names, false));
}

static void assert_stubs(const char *path, const char *caller, const char *expected)
{
	g_autoptr(Binary) binary = must_open(path);
	g_autofree char *names = stubs_called_by(binary, caller);
	assert_string_equal(names, expected);
}

/* The head has no name; every other byte is in a stub that has one. */
static void assert_lazy_table_is_covered(void)
{
	g_autoptr(Image) image = image_open("program", NULL);
	g_autoptr(Binary) binary = must_open("program");
	struct region table = image_section_named(image, ".plt")->region;
	for (uint64_t i = 0; i < table.size; i++) {
		const struct function *stub = binary_function_at(binary, table.offset + i);
		assert_int_equal(stub->role, FUNCTION_STUB);
		assert_int_equal(stub->start, table.offset + i / 16 * 16);
		assert_int_equal(stub->has_symbol, i >= 16);
	}
}

static void names_stubs_after_their_targets(void **state)
{
	workbench_build(state);
	assert_stubs("program", "main", "puts getenv indirect");
	assert_stubs("stripped", "main", "puts getenv ?");
	assert_lazy_table_is_covered();
}

static void names_the_stubs_of_a_static_program(void **state)
{
	workbench_build(state);
	assert_stubs("program", "main", "indirect");
	assert_stubs("stripped", "main", "?");
}

static void names_stubs_that_are_retpolines(void **state)
{
	workbench_build(state);
	assert_stubs("program", "main", "puts getenv indirect");
	assert_stubs("program", "__do_global_dtors_aux", "__cxa_finalize");
}

static void finds_stubs_without_sections(void **state)
{
	workbench_build(state);
	copy_without_sections("stripped", "bare");
	assert_stubs("bare", "main", "puts getenv ?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORKBENCH_TEST(names_stubs_after_their_targets),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-fno-pie -no-pie"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-Wl,-z,now"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-Wl,-z,ibtplt"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-fuse-ld=lld"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-fuse-ld=lld -Wl,-z,force-ibt"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-fuse-ld=gold"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-m32"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-m32 -fno-pie -no-pie"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-m32 -Wl,-z,ibtplt"),
		WORKBENCH_VARIANT(names_stubs_after_their_targets, "-m32 -fuse-ld=lld"),
		WORKBENCH_VARIANT(names_the_stubs_of_a_static_program, "-static"),
		WORKBENCH_VARIANT(names_the_stubs_of_a_static_program, "-static-pie"),
		WORKBENCH_VARIANT(names_the_stubs_of_a_static_program, "-static -fuse-ld=lld"),
		WORKBENCH_VARIANT(names_the_stubs_of_a_static_program, "-static -m32"),
		WORKBENCH_VARIANT(names_stubs_that_are_retpolines,
				  "-fuse-ld=lld -Wl,-z,retpolineplt"),
		WORKBENCH_TEST(finds_stubs_without_sections),
		WORKBENCH_VARIANT(finds_stubs_without_sections, "-Wl,-z,ibtplt"),
		WORKBENCH_VARIANT(finds_stubs_without_sections, "-m32"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
