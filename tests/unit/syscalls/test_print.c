#include "syscalls/print.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_quoted(const char *bytes, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	syscall_print_quoted((const uint8_t *)bytes, strlen(bytes), false, text);
	assert_string_equal(text->str, expected);
}

static void test_escapes(G_GNUC_UNUSED void **state)
{
	assert_quoted("", "\"\"");
	assert_quoted("a\"b\\c\t\r\n", "\"a\\\"b\\\\c\\t\\r\\n\"");
	assert_quoted("\177ELF\2\1", "\"\\177ELF\\2\\1\"");
	assert_quoted("\0017\0018", "\"\\0017\\18\"");
}

static void test_valid_utf8_is_kept(G_GNUC_UNUSED void **state)
{
	assert_quoted("café 日本 🙂", "\"café 日本 🙂\"");
}

static void test_invalid_utf8_is_escaped(G_GNUC_UNUSED void **state)
{
	assert_quoted("\346\227", "\"\\346\\227\"");
	assert_quoted("\300\257", "\"\\300\\257\"");
	assert_quoted("\355\240\200", "\"\\355\\240\\200\"");
	assert_quoted("\377é", "\"\\377é\"");
}

static void test_nothing_controls_the_terminal(G_GNUC_UNUSED void **state)
{
	const char right_to_left_override[] = { '\342', '\200', '\256', 0 };

	assert_quoted("\33[2J", "\"\\33[2J\"");
	assert_quoted("\302\233", "\"\\302\\233\"");
	assert_quoted("\342\200\250", "\"\\342\\200\\250\"");
	assert_quoted(right_to_left_override, "\"\\342\\200\\256\"");
}

static void test_the_longest_numbers(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) text = g_string_new(NULL);

	syscall_print_unsigned(UINT64_MAX, text);
	syscall_print(" ", text);
	syscall_print_hex(UINT64_MAX, text);
	syscall_print(" ", text);
	syscall_print_mode(UINT64_MAX, text);
	assert_string_equal(text->str,
			    "18446744073709551615 0xffffffffffffffff 01777777777777777777777");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_escapes),
		cmocka_unit_test(test_valid_utf8_is_kept),
		cmocka_unit_test(test_invalid_utf8_is_escaped),
		cmocka_unit_test(test_nothing_controls_the_terminal),
		cmocka_unit_test(test_the_longest_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
