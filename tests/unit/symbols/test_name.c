#include "symbols/name.h"
#include "tests/unit/symbols/workbench.h"

static void assert_name(const char *symbol, enum name_style style, const char *expected)
{
	g_autofree char *name = name_of_symbol(symbol, style);
	assert_string_equal(name, expected);
}

static void demangles_cxx(G_GNUC_UNUSED void **state)
{
	assert_name("_ZN5shape4areaEid", NAME_SHORT, "shape::area");
	assert_name("_ZN5shape4areaEid", NAME_FULL, "shape::area(int, double)");
	assert_name("_ZN5shape4areaEid", NAME_RAW, "_ZN5shape4areaEid");
	assert_name("_Z3maxIiET_S0_S0_", NAME_SHORT, "max<int>");
	assert_name("_Znwm@@GLIBCXX_3.4", NAME_SHORT, "operator new");
}

static void demangles_rust(G_GNUC_UNUSED void **state)
{
	const char *legacy = "_ZN4core3fmt5write17h0123456789abcdefE";
	assert_name(legacy, NAME_SHORT, "core::fmt::write");
	assert_name(legacy, NAME_FULL, "core::fmt::write::h0123456789abcdef");
	assert_name("_RNvNtCs1234_7mycrate3foo3bar", NAME_SHORT, "mycrate::foo::bar");
}

static void drops_the_internal_prefix_of_glibc(G_GNUC_UNUSED void **state)
{
	assert_name("__GI___close_nocancel", NAME_SHORT, "__close_nocancel");
}

static void leaves_other_names_alone(G_GNUC_UNUSED void **state)
{
	assert_name("i", NAME_SHORT, "i");
	assert_name("__GI_", NAME_SHORT, "__GI_");
	assert_name("__GI_memcpy", NAME_RAW, "__GI_memcpy");
	assert_name("_Z", NAME_SHORT, "_Z");
	assert_name("memcpy@GLIBC_2.2.5", NAME_SHORT, "memcpy");
	assert_name("example.com/a@v2/b.Run", NAME_SHORT, "example.com/a@v2/b.Run");
}

static void keeps_fragments_apart(G_GNUC_UNUSED void **state)
{
	assert_name("_Z4worki.cold", NAME_SHORT, "work.cold");
	assert_name("_Z4worki.cold", NAME_FULL, "work(int) [clone .cold]");
	assert_true(name_is_of_fragment("work.part.0.cold"));
	assert_true(name_is_of_fragment("work.cold.12"));
	assert_false(name_is_of_fragment("main.coldStart"));
}

static void escapes_what_a_terminal_would_obey(G_GNUC_UNUSED void **state)
{
	assert_name("a\x1b[2J\n", NAME_SHORT, "a\\x1b[2J\\x0a");
	assert_name("größe", NAME_SHORT, "größe");
	assert_name("x\xff\xc2\x9b\xe2", NAME_SHORT, "x\\xff\\xc2\\x9b\\xe2");
}

static void demangles_long_symbols(G_GNUC_UNUSED void **state)
{
	g_autofree char *parameters = g_strnfill(2000, 'i');
	g_autofree char *symbol = g_strconcat("_Z4wide", parameters, NULL);
	assert_name(symbol, NAME_SHORT, "wide");
}

/* Each parameter is a pair of the one before, so the whole name would take gigabytes. */
static void gives_up_on_a_name_that_explodes(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) symbol = g_string_new("_Z1f1pIiiE");
	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUV"; *last; last++)
		g_string_append_printf(symbol, "S_IS%c_S%c_E", *last, *last);
	assert_name(symbol->str, NAME_SHORT, "f");
	assert_name(symbol->str, NAME_FULL, symbol->str);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(demangles_cxx),
		cmocka_unit_test(demangles_rust),
		cmocka_unit_test(drops_the_internal_prefix_of_glibc),
		cmocka_unit_test(leaves_other_names_alone),
		cmocka_unit_test(keeps_fragments_apart),
		cmocka_unit_test(escapes_what_a_terminal_would_obey),
		cmocka_unit_test(demangles_long_symbols),
		cmocka_unit_test(gives_up_on_a_name_that_explodes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
