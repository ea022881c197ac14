#include "base/quantity.h"

#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_split(const char *text, double number, const char *unit)
{
	double found = -1;
	g_autofree char *rest = quantity_split(text, &found);
	assert_non_null(rest);
	assert_string_equal(rest, unit);
	assert_true(found == number);
}

static void test_blanks_are_dropped_and_the_unit_is_optional(G_GNUC_UNUSED void **state)
{
	assert_split("4M", 4, "M");
	assert_split(" 1.5 ms\n", 1.5, "ms");
	assert_split(".25", 0.25, "");
}

static void test_only_plain_decimals_are_numbers(G_GNUC_UNUSED void **state)
{
	static const char *const bad[] = { "", "ms", ".", "1.2.3s", "-1", "inf" };
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_null(quantity_split(bad[i], &(double){ 0 }));
	assert_split("1e3", 1, "e3");
	assert_split("0x10", 0, "x10");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_blanks_are_dropped_and_the_unit_is_optional),
		cmocka_unit_test(test_only_plain_decimals_are_numbers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
