#include "record/sink/code/process_maps.h"

#include "perfdata/writer_records.h"
#include "tests/unit/symbols/workbench.h"

static void add_mapping(struct process_maps *maps, uint32_t pid, uint64_t start, uint64_t end)
{
	union perfdata_built_record record;
	struct proc_mapping mapping = { start, end - start, .path = "//anon" };
	struct perfdata_writer_trailer trailer = { pid, pid };
	process_maps_add_record(maps, perfdata_build_mmap(&mapping, &trailer, &record));
}

static void add_task(struct process_maps *maps, uint32_t type, int32_t parent, uint32_t pid,
		     uint32_t tid)
{
	union perfdata_built_record record;
	struct perfdata_writer_trailer trailer = { pid, tid };
	process_maps_add_record(maps, perfdata_build_task(type, parent, parent, &trailer, &record));
}

static void add_comm(struct process_maps *maps, uint32_t pid, bool is_exec)
{
	union perfdata_built_record record;
	struct perfdata_writer_trailer trailer = { pid, pid };
	process_maps_add_record(maps, perfdata_build_comm("name", is_exec, &trailer, &record));
}

static const struct code_range *find(struct process_maps *maps, uint32_t pid, uint32_t tid,
				     uint64_t address)
{
	return code_map_find(process_maps_of_thread(maps, pid, tid), address);
}

static void check_range(struct process_maps *maps, uint64_t start, uint64_t end, uint64_t offset)
{
	const struct code_range *range = find(maps, 1, 1, start);
	assert_non_null(range);
	assert_ptr_equal(range, find(maps, 1, 1, end - 1));
	assert_int_equal(range->start, start);
	assert_int_equal(range->end, end);
	assert_int_equal(range->offset, offset);
}

static void later_mappings_cover_earlier_ones(void **state)
{
	add_mapping(*state, 1, 100, 200);
	add_mapping(*state, 1, 120, 140);
	check_range(*state, 100, 120, 0);
	check_range(*state, 120, 140, 0);
	check_range(*state, 140, 200, 40);
	add_mapping(*state, 1, 110, 150);
	check_range(*state, 100, 110, 0);
	check_range(*state, 110, 150, 0);
	check_range(*state, 150, 200, 50);
	assert_null(find(*state, 1, 1, 99));
	assert_null(find(*state, 1, 1, 200));
}

static void a_fork_copies_and_an_exec_clears(void **state)
{
	add_mapping(*state, 1, 100, 200);
	add_task(*state, PERF_RECORD_FORK, 1, 2, 2);
	add_mapping(*state, 1, 300, 400);
	add_comm(*state, 2, false);
	assert_non_null(find(*state, 2, 2, 100));
	assert_null(find(*state, 2, 2, 300));
	add_comm(*state, 2, true);
	assert_null(find(*state, 2, 2, 100));
	assert_non_null(find(*state, 1, 1, 100));
}

static void mappings_last_until_the_last_thread_exits(void **state)
{
	add_mapping(*state, 1, 100, 200);
	add_task(*state, PERF_RECORD_FORK, 1, 1, 2);
	add_task(*state, PERF_RECORD_EXIT, 0, 1, 1);
	assert_non_null(find(*state, 1, 2, 100));
	add_task(*state, PERF_RECORD_EXIT, 0, 1, 2);
	assert_null(find(*state, 1, 2, 100));
}

static int set_up(void **state)
{
	*state = process_maps_create();
	return 0;
}

static int tear_down(void **state)
{
	process_maps_destroy(*state);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(later_mappings_cover_earlier_ones),
		TEST(a_fork_copies_and_an_exec_clears),
		TEST(mappings_last_until_the_last_thread_exits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
