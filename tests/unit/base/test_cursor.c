#include "base/cursor.h"

#include <glib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void test_fields_are_little_endian_and_unaligned(G_GNUC_UNUSED void **state)
{
	struct cursor cursor = cursor_over("\1\2\3\4\5\6\7name\0!", 13);
	assert_int_equal(cursor_unsigned(&cursor, 3), 0x030201);
	assert_int_equal(cursor_u32(&cursor), 0x07060504);
	assert_string_equal(cursor_string(&cursor), "name");
	assert_int_equal(cursor_unsigned(&cursor, 1), '!');
	assert_int_equal(cursor.left, 0);
	assert_false(cursor.overrun);
}

static void test_an_overrun_sticks_and_yields_zeros(G_GNUC_UNUSED void **state)
{
	struct cursor cursor = cursor_over("1234567", 7);
	assert_int_equal(cursor_u64(&cursor), 0);
	assert_int_equal(cursor_unsigned(&cursor, 1), 0);
	assert_null(cursor_take(&cursor, 0));
	assert_true(cursor_split(&cursor, 0).overrun);
	assert_true(cursor.overrun);
}

static void test_a_part_ends_before_the_whole(G_GNUC_UNUSED void **state)
{
	struct cursor whole = cursor_over("abc", 4);
	struct cursor part = cursor_split(&whole, 2);
	assert_string_equal(cursor_string(&part), "");
	assert_true(part.overrun);
	assert_string_equal(cursor_string(&whole), "c");
}

static void test_the_size_of_an_array_cannot_wrap(G_GNUC_UNUSED void **state)
{
	struct cursor cursor = cursor_over("12345678", 8);
	assert_non_null(cursor_take_array(&cursor, 2, 2));
	assert_null(cursor_take_array(&cursor, (UINT64_C(1) << 62) + 1, 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_fields_are_little_endian_and_unaligned),
		cmocka_unit_test(test_an_overrun_sticks_and_yields_zeros),
		cmocka_unit_test(test_a_part_ends_before_the_whole),
		cmocka_unit_test(test_the_size_of_an_array_cannot_wrap),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
