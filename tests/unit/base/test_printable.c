#include "base/printable.h"

#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_shown(const char *text, const char *expected)
{
	g_autofree char *copy = printable_copy(text);
	assert_string_equal(copy, expected);
}

static void test_letters_and_spaces_of_any_script_stay(G_GNUC_UNUSED void **state)
{
	const char text[] = "a \\ café\u00a0日本\u3000🙂";
	assert_shown(text, text);
	assert_int_equal(printable_length("🙂!", 5), 4);
}

static void test_nothing_controls_the_terminal(G_GNUC_UNUSED void **state)
{
	const char right_to_left_override[] = { '\342', '\200', '\256', 0 };
	assert_shown("\33[2J\n\177", "\\x1b[2J\\x0a\\x7f");
	assert_shown("\302\233", "\\xc2\\x9b");
	assert_shown("\u2028\u2029", "\\xe2\\x80\\xa8\\xe2\\x80\\xa9");
	assert_shown(right_to_left_override, "\\xe2\\x80\\xae");
	assert_int_equal(printable_length("", 1), 0);
}

static void test_broken_utf8_is_escaped_byte_by_byte(G_GNUC_UNUSED void **state)
{
	assert_shown("\377é\346\227", "\\xffé\\xe6\\x97");
	assert_shown("\300\257\355\240\200", "\\xc0\\xaf\\xed\\xa0\\x80");
	assert_int_equal(printable_length("é", 1), 0);
	assert_int_equal(printable_length("a", 0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_letters_and_spaces_of_any_script_stay),
		cmocka_unit_test(test_nothing_controls_the_terminal),
		cmocka_unit_test(test_broken_utf8_is_escaped_byte_by_byte),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
