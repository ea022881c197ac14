#include "record/target/target.h"

#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void test_cpu_lists_may_have_holes(G_GNUC_UNUSED void **state)
{
	g_autoptr(GArray) cpus = target_parse_cpus("0 - 2, 5 8-9\n");
	static const int expected[] = { 0, 1, 2, 5, 8, 9 };
	assert_int_equal(cpus->len, G_N_ELEMENTS(expected));
	assert_memory_equal(cpus->data, expected, sizeof(expected));
}

static void test_bad_cpu_lists_are_refused(G_GNUC_UNUSED void **state)
{
	static const char *const texts[] = { "", "a", "3-1", "1,", "-1", "1-", "0-99999999999" };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_null(target_parse_cpus(texts[i]));
}

static void test_a_command_has_a_ring_on_each_cpu(G_GNUC_UNUSED void **state)
{
	g_auto(Target) target = { 0 };
	target_init_command(&target, 42);
	assert_int_equal(target.ring_count, sysconf(_SC_NPROCESSORS_ONLN));
	for (unsigned i = 0; i < target.slot_count; i++) {
		assert_int_equal(target.slots[i].pid, 42);
		assert_int_equal(target.slots[i].ring, i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cpu_lists_may_have_holes),
		cmocka_unit_test(test_bad_cpu_lists_are_refused),
		cmocka_unit_test(test_a_command_has_a_ring_on_each_cpu),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
