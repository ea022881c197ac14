#include "perfdata/writer_records.h"
#include "record/perf/duplicates.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static bool is_echo(struct duplicates *duplicates, uint32_t tid, uint64_t id)
{
	const struct perfdata_writer_trailer trailer = { .pid = 1, .tid = tid, .id = id };
	union perfdata_built_record record;
	return duplicates_has(duplicates, perfdata_build_comm("name", false, &trailer, &record));
}

static void test_only_a_threads_second_report_from_a_source_is_an_echo(G_GNUC_UNUSED void **state)
{
	struct duplicates *duplicates = duplicates_create();
	duplicates_add_id(duplicates, 10, 0);
	duplicates_add_id(duplicates, 11, 0);
	duplicates_add_id(duplicates, 20, 1);
	assert_false(is_echo(duplicates, 5, 10));
	assert_true(is_echo(duplicates, 5, 11));
	assert_false(is_echo(duplicates, 5, 20));
	assert_false(is_echo(duplicates, 5, 10));
	assert_true(is_echo(duplicates, 5, 11));
	assert_false(is_echo(duplicates, 6, 11));
	assert_false(is_echo(duplicates, 6, 99));
	duplicates_destroy(duplicates);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_a_threads_second_report_from_a_source_is_an_echo),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
