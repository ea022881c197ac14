#include "record/perf/syscall_filter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void expect_text(const char *choice, const char *expected)
{
	struct syscall_selection selection;
	assert_true(syscall_selection_parse(choice, &selection, NULL));
	g_autofree char *text = syscall_filter_text(&selection);
	assert_string_equal(text, expected);
}

static void test_the_numbers_of_both_abis_pass(G_GNUC_UNUSED void **state)
{
	expect_text("openat", "id==257||id==295");
	expect_text("read,write", "(id>=0&&id<=1)||(id>=3&&id<=4)");
	expect_text("rt_sigreturn", "id==-1||id==15||id==173");
	expect_text("all", "id<-1||id>=512||(id>=-1&&id<=511)");
}

static void test_the_longest_text_fits_in_a_page(G_GNUC_UNUSED void **state)
{
	for (int period = 2; period <= 4; period++) {
		struct syscall_selection selection = { .others = true };
		for (int nr = 0; nr < SYSCALL_NR_LIMIT; nr++)
			selection.bits[0][nr / 64] |= (uint64_t)(nr % period != 0) << nr % 64;
		g_autofree char *text = syscall_filter_text(&selection);
		assert_in_range(strlen(text), 1, 4095);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_numbers_of_both_abis_pass),
		cmocka_unit_test(test_the_longest_text_fits_in_a_page),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
