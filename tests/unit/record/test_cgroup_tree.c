#include "record/target/cgroup_tree.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define CPU "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
#define UNIFIED "46 36 0:42 / /sys/fs/cgroup/unified rw shared:4 - cgroup2 cgroup2 rw\n"
#define PERF "38 36 0:34 /docker/a /my\\040groups rw - cgroup cgroup rw,pids,perf_event\n"

static void test_the_perf_event_hierarchy_wins(G_GNUC_UNUSED void **state)
{
	static const char *const texts[] = { CPU UNIFIED PERF, PERF UNIFIED };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		g_auto(CgroupTree) tree = { 0 };
		assert_true(cgroup_tree_parse(&tree, texts[i]));
		assert_true(tree.is_v1);
		assert_string_equal(tree.mount_point, "/my groups");
		assert_string_equal(tree.root, "/docker/a");
	}
}

static void test_other_controllers_do_not_count(G_GNUC_UNUSED void **state)
{
	g_auto(CgroupTree) tree = { 0 };
	assert_false(cgroup_tree_parse(&tree, CPU " - cgroup\n"));
	assert_true(cgroup_tree_parse(&tree, CPU UNIFIED));
	assert_false(tree.is_v1);
	assert_string_equal(tree.mount_point, "/sys/fs/cgroup/unified");
}

static void test_paths_nest_by_whole_names(G_GNUC_UNUSED void **state)
{
	assert_true(cgroup_path_is_within("/a/b", "/a"));
	assert_true(cgroup_path_is_within("/a", "/a"));
	assert_true(cgroup_path_is_within("/a", "/"));
	assert_false(cgroup_path_is_within("/ab", "/a"));
	assert_false(cgroup_path_is_within("/", "/a"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_perf_event_hierarchy_wins),
		cmocka_unit_test(test_other_controllers_do_not_count),
		cmocka_unit_test(test_paths_nest_by_whole_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
