#include "view/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>

static void numbers_agree_with_printf(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (unsigned i = 0; i < 6500; i++) {
		uint64_t value = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
		value = i % 65 == 64 ? 0 : value >> i % 65;
		char text[128];
		char *at = put_string(put_hex(text, value), " ");
		*put_signed(put_string(put_padded(at, value, 5, '0'), " "), (int64_t)value) = '\0';
		g_autofree char *expected = g_strdup_printf("%" PRIx64 " %05" PRIu64 " %" PRId64,
							    value, value, (int64_t)value);
		assert_string_equal(text, expected);
	}
}

static void durations_keep_their_width(G_GNUC_UNUSED void **state)
{
	static const struct {
		uint64_t nanoseconds;
		const char *text;
	} cases[] = {
		{ 40, "  40 ns" },	{ 999, " 999 ns" },	    { 4150, " 4.1 us" },
		{ 99999, "99.9 us" },	{ 100000, " 100 us" },	    { 999999, " 999 us" },
		{ 1000000, " 1.0 ms" }, { 12500000000, "12.5 s " }, { 3600000000000, "3600 s " },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		char text[32];
		*put_duration(text, cases[i].nanoseconds) = '\0';
		assert_string_equal(text, cases[i].text);
	}
}

static void json_strings_hold_no_control_character(G_GNUC_UNUSED void **state)
{
	static const char raw[] = "a\"\\\n\0\033\177\302\233\303\251\377\342\202";
	g_autoptr(GString) text = g_string_new(NULL);
	text_append_json(text, raw, sizeof(raw) - 1);
	assert_string_equal(text->str, "\"a\\\"\\\\\\n\\u0000\\u001b\\u007f\\u009b\303\251"
				       "\\u00ff\\u00e2\\u0082\"");

	static const char invisible[] = "\u202e\u202c\u2028\U000e0001";
	text_append_json(g_string_truncate(text, 0), invisible, sizeof(invisible) - 1);
	assert_string_equal(text->str, "\"\\u202e\\u202c\\u2028\\udb40\\udc01\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_agree_with_printf),
		cmocka_unit_test(durations_keep_their_width),
		cmocka_unit_test(json_strings_hold_no_control_character),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
