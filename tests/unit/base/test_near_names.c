#include "base/near_names.h"

#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_nearest(const char *wanted, const char *offered, const char *expected)
{
	struct near_names *near = near_names_create(wanted);
	g_auto(GStrv) names = g_strsplit(offered, " ", -1);
	for (char **name = names; *name; name++)
		near_names_offer(near, *name);
	g_autofree char *list = near_names_list(near);
	near_names_destroy(near);
	assert_string_equal(list, expected);
}

static void test_each_kind_of_edit_counts_once(G_GNUC_UNUSED void **state)
{
	static const char *const typos[] = { "opent", "openaat", "opemat", "opneat", "OPNEAT" };
	for (size_t i = 0; i < G_N_ELEMENTS(typos); i++)
		assert_int_equal(edit_distance(typos[i], "openat", 9), 1);
	assert_int_equal(edit_distance("Read", "rEAD", 0), 0);
	assert_int_equal(edit_distance("", "abc", 3), 3);
}

static void test_the_limit_is_inclusive(G_GNUC_UNUSED void **state)
{
	g_autofree char *endless = g_strnfill(5000, 'x');
	assert_int_equal(edit_distance("kitten", "sitting", 3), 3);
	assert_int_equal(edit_distance("kitten", "sitting", 2), INT_MAX);
	assert_int_equal(edit_distance(endless, "x", 9999), INT_MAX);
}

static void test_typos_come_before_names_that_contain_the_word(G_GNUC_UNUSED void **state)
{
	assert_nearest("parse", "main do_parse_all app::parse sparse sparse",
		       "app::parse, sparse, do_parse_all");
	assert_nearest("*prase*", "main parse", "parse");
	assert_nearest("parse", "main exit", "");
}

static void test_five_are_kept(G_GNUC_UNUSED void **state)
{
	assert_nearest("f", "f7 f6 f5 f4 f3 f2 f1", "f1, f2, f3, f4, f5");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_kind_of_edit_counts_once),
		cmocka_unit_test(test_the_limit_is_inclusive),
		cmocka_unit_test(test_typos_come_before_names_that_contain_the_word),
		cmocka_unit_test(test_five_are_kept),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
