#include "record/core/ring_size.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

static void test_sizes_are_read_as_perf_reads_them(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *text;
		int data, aux;
	} cases[] = {
		{ "1", 4 * KIB, 0 },
		{ "129", MIB, 0 },
		{ "8,128", 32 * KIB, 512 * KIB },
		{ ",4M", 0, 4 * MIB },
		{ "4MiB,3mb", 4 * MIB, 4 * MIB },
		{ "1.5M, 4 MiB ", 2 * MIB, 4 * MIB },
		{ "100B,1", 4 * KIB, 8 * KIB },
		{ "65k,1G", 128 * KIB, 1024 * MIB },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct ring_sizes sizes;
		assert_true(ring_sizes_parse(cases[i].text, &sizes, NULL));
		assert_int_equal(sizes.data, cases[i].data);
		assert_int_equal(sizes.aux, cases[i].aux);
	}
}

static void test_bad_sizes_are_refused(G_GNUC_UNUSED void **state)
{
	static const char *const texts[] = { "",
					     ",",
					     "0",
					     "-1",
					     "4,",
					     "4,4,4",
					     "M",
					     "4X",
					     "4Mx",
					     "4BB",
					     "1.5",
					     "3G",
					     "99999999999999999999999" };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		struct ring_sizes sizes;
		g_autoptr(GError) error = NULL;
		assert_false(ring_sizes_parse(texts[i], &sizes, &error));
		assert_non_null(strstr(error->message, texts[i]));
	}
}

static void test_defaults_fall_as_cpus_grow(G_GNUC_UNUSED void **state)
{
	struct ring_sizes none = { 0 };
	assert_int_equal(ring_sizes_choose(none, 2, true).aux, 32 * MIB);
	assert_int_equal(ring_sizes_choose(none, 16, false).data, 8 * MIB);
	assert_int_equal(ring_sizes_choose(none, 100, false).data, 2 * MIB);
	/* No machine has the memory for this many. */
	assert_int_equal(ring_sizes_choose(none, 1U << 30, false).data, 16 * KIB);
	struct ring_sizes sizes =
		ring_sizes_choose((struct ring_sizes){ .data = MIB, .aux = MIB }, 2, false);
	assert_int_equal(sizes.data, MIB);
	assert_int_equal(sizes.aux, 0);
}

static void test_shrinking_favours_the_trace_and_ends(G_GNUC_UNUSED void **state)
{
	struct ring_sizes sizes = { (size_t)16 * MIB, (size_t)32 * MIB };
	/* An ordinary user's allowance for each CPU. */
	while (sizes.data + sizes.aux > 512 * KIB)
		assert_true(ring_sizes_shrink(&sizes));
	assert_int_equal(sizes.data, 256 * KIB);
	assert_int_equal(sizes.aux, 256 * KIB);
	while (ring_sizes_shrink(&sizes))
		continue;
	assert_int_equal(sizes.data, 16 * KIB);
	assert_int_equal(sizes.aux, 16 * KIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_sizes_are_read_as_perf_reads_them),
		cmocka_unit_test(test_bad_sizes_are_refused),
		cmocka_unit_test(test_defaults_fall_as_cpus_grow),
		cmocka_unit_test(test_shrinking_favours_the_trace_and_ends),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
