#include "perfdata/writer_records.h"
#include "record/perf/echoes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static bool is_echo(struct echoes *echoes, uint32_t tid, uint64_t id)
{
	const struct perfdata_writer_trailer trailer = { .pid = 1, .tid = tid, .id = id };
	union perfdata_built_record record;
	return echoes_has(echoes, perfdata_build_comm("name", false, &trailer, &record));
}

static void test_only_a_threads_second_report_from_a_source_is_an_echo(G_GNUC_UNUSED void **state)
{
	struct echoes *echoes = echoes_create();
	echoes_add_id(echoes, 10, 0);
	echoes_add_id(echoes, 11, 0);
	echoes_add_id(echoes, 20, 1);
	assert_false(is_echo(echoes, 5, 10));
	assert_true(is_echo(echoes, 5, 11));
	assert_false(is_echo(echoes, 5, 20));
	assert_false(is_echo(echoes, 5, 10));
	assert_true(is_echo(echoes, 5, 11));
	assert_false(is_echo(echoes, 6, 11));
	assert_false(is_echo(echoes, 6, 99));
	echoes_destroy(echoes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_a_threads_second_report_from_a_source_is_an_echo),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
