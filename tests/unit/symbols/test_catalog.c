#include "tests/unit/symbols/workbench.h"

#include <inttypes.h>

static void assert_function(const struct function *function, const char *name, uint64_t size)
{
	assert_string_equal(function->name, name);
	assert_int_equal(function->end - function->start, size);
}

static void names_only_what_a_symbol_contains(void **state)
{
	workbench_build(state);
	g_autoptr(Binary) binary = must_open("program");
	const struct function *marked = function_at_symbol(binary, "marked");
	assert_function(marked, "marked", 8);
	assert_ptr_equal(binary_function_at(binary, marked->end - 1), marked);

	const struct function *after = binary_function_at(binary, marked->end);
	assert_function(after, "[program]", 8);
	assert_int_equal(after->role, FUNCTION_UNKNOWN);
	assert_false(after->has_symbol);
	assert_int_equal(binary_function_at(binary, UINT64_MAX)->role, FUNCTION_UNKNOWN);
}

static void sorts_out_symbols_that_overlap(void **state)
{
	workbench_build(state);
	g_autoptr(Binary) binary = must_open("program");
	const struct function *outer = function_at_symbol(binary, "label_in_outer");
	const struct function *inner = function_at_symbol(binary, "inner");
	assert_function(outer, "outer", 32);
	assert_function(inner, "inner", 8);
	assert_ptr_equal(binary_function_at(binary, inner->end), outer);
	assert_string_equal(function_at_symbol(binary, "__GI___libc_known")->name, "known");
	assert_string_equal(function_at_symbol(binary, "indirect")->name, "choose");
}

static void bounds_symbols_that_have_no_size(void **state)
{
	workbench_build(state);
	g_autoptr(Binary) binary = must_open("program");
	assert_function(function_at_symbol(binary, "label_in_entry"), "sizeless_with_entry", 5);
	assert_function(function_at_symbol(binary, "sizeless"), "sizeless", 32);
	assert_function(function_at_symbol(binary, "signal_return"), "signal_return", 2);
	g_autofree char *size =
		shell_output("size -A program | awk '$1 == \".init\" { print $2 }'");
	assert_function(function_at_symbol(binary, "_init"), "_init",
			g_ascii_strtoull(size, NULL, 10));
}

static void trusts_exported_symbols_less(void **state)
{
	workbench_build(state);
	copy_without_sections("stripped", "bare");
	g_autoptr(Binary) binary = must_open("stripped");
	g_autoptr(Binary) bare = must_open("bare");
	assert_function(function_at_symbol(binary, "sizeless"), "sizeless", 1);
	assert_function(function_at_symbol(binary, "label_in_entry"), "sizeless_with_entry", 5);

	g_autofree char *output = shell_output(
		"nm -DS program | awk 'NF == 4 && $3 == \"T\" { printf \"%%s \", $4 }'");
	g_auto(GStrv) exported = g_strsplit(g_strchomp(output), " ", -1);
	assert_true(g_strv_contains((const char **)exported, "marked"));
	for (char **name = exported; *name; name++)
		assert_string_equal(function_at_symbol(bare, *name)->name,
				    g_str_equal(*name, "__known") ? "known" : *name);
}

static void assert_found_without_symbols(const char *path, struct binary *original)
{
	g_autoptr(Binary) binary = must_open(path);
	uint64_t address = address_of("file_local");
	const struct function *truth = function_at_address(original, address);
	const struct function *function = function_at_address(binary, address + 1);
	g_autofree char *name = g_strdup_printf("%s+0x%" PRIx64, path, address);
	assert_function(function, name, truth->end - truth->start);
	assert_false(function->has_symbol);

	truth = function_at_symbol(original, "main");
	assert_function(function_at_symbol(binary, "main"), "main", truth->end - truth->start);
	assert_int_equal(
		binary_address_of(binary, function_at_symbol(binary, "signal_return")->start),
		address_of("signal_return"));
}

static void finds_stripped_functions_and_main(void **state)
{
	workbench_build(state);
	g_autoptr(Binary) original = must_open("program");
	assert_found_without_symbols("stripped", original);

	g_autofree char *headers = shell_output("readelf -l program");
	if (!strstr(headers, "GNU_EH_FRAME"))
		return; /* only its section leads to .eh_frame */
	copy_without_sections("stripped", "bare");
	assert_found_without_symbols("bare", original);
}

static void does_not_take_any_argument_for_main(G_GNUC_UNUSED void **state)
{
	shell("echo '.globl _start; _start: lea data(%%rip), %%rdi; call data; hlt; data: ret' |"
	      " cc -nostdlib -static -xassembler - -o program && strip program -o stripped");
	g_autoptr(Binary) binary = must_open("stripped");
	assert_int_equal(function_at_symbol(binary, "data")->role, FUNCTION_UNKNOWN);
}

static void knows_roles_with_and_without_symbols(void **state)
{
	static const struct {
		const char *symbol;
		enum function_role role;
	} cases[] = {
		{ "main", FUNCTION_PLAIN },
		{ "file_local", FUNCTION_PLAIN },
		{ "_start", FUNCTION_PLAIN },
		{ "thread_start", FUNCTION_PLAIN },
		{ "signal_return", FUNCTION_PLAIN },
		{ "outlined.cold.1", FUNCTION_PLAIN },
		{ "split.cold", FUNCTION_FRAGMENT },
		{ "deep.cold", FUNCTION_FRAGMENT },
		{ "_dl_runtime_resolve_example", FUNCTION_BINDER },
	};
	workbench_build(state);
	g_autoptr(Binary) named = must_open("program");
	g_autoptr(Binary) stripped = must_open("stripped");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t address = address_of(cases[i].symbol);
		if (function_at_address(named, address)->role != cases[i].role ||
		    function_at_address(stripped, address)->role != cases[i].role)
			fail_msg("%s has the wrong role", cases[i].symbol);
	}
}

static void knows_a_binder_behind_padding(void **state)
{
	workbench_build(state);
	g_autoptr(Binary) binary = must_open("stripped");
	assert_int_equal(function_at_symbol(binary, "_dl_runtime_resolve_after_padding")->role,
			 FUNCTION_BINDER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORKBENCH_TEST(names_only_what_a_symbol_contains),
		WORKBENCH_VARIANT(names_only_what_a_symbol_contains, "-m32"),
		WORKBENCH_TEST(sorts_out_symbols_that_overlap),
		WORKBENCH_TEST(bounds_symbols_that_have_no_size),
		WORKBENCH_VARIANT(trusts_exported_symbols_less, "-rdynamic -Wl,--hash-style=gnu"),
		WORKBENCH_VARIANT(trusts_exported_symbols_less, "-rdynamic -Wl,--hash-style=sysv"),
		WORKBENCH_VARIANT(trusts_exported_symbols_less, "-rdynamic -m32"),
		WORKBENCH_TEST(finds_stripped_functions_and_main),
		WORKBENCH_VARIANT(finds_stripped_functions_and_main, "-no-pie"),
		WORKBENCH_VARIANT(finds_stripped_functions_and_main, "-static"),
		WORKBENCH_VARIANT(finds_stripped_functions_and_main, "-static-pie"),
		WORKBENCH_VARIANT(finds_stripped_functions_and_main, "-fuse-ld=lld"),
		WORKBENCH_VARIANT(finds_stripped_functions_and_main, "-m32"),
		WORKBENCH_VARIANT(finds_stripped_functions_and_main, "-m32 -no-pie"),
		WORKBENCH_VARIANT(finds_stripped_functions_and_main, "-m32 -static"),
		WORKBENCH_TEST(does_not_take_any_argument_for_main),
		WORKBENCH_TEST(knows_roles_with_and_without_symbols),
		WORKBENCH_VARIANT(knows_roles_with_and_without_symbols, "-static"),
		WORKBENCH_VARIANT(knows_roles_with_and_without_symbols, "-m32"),
		WORKBENCH_VARIANT(knows_a_binder_behind_padding, "-m32"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
