#include "symbols/partition.h"
#include "tests/unit/symbols/workbench.h"

static void sorts_by_start_and_keeps_equals_in_order(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) extents = extents_create();
	for (unsigned i = 0; i < 5000; i++) {
		uint64_t digits = g_rand_int_range(random, 0, 16);
		struct extent extent = { .start = digits << g_rand_int_range(random, 0, 61),
					 .end = i };
		g_array_append_val(extents, extent);
	}
	extents_sort(extents);
	for (unsigned i = 1; i < extents->len; i++) {
		const struct extent *before = extents_at(extents, i - 1), *after = before + 1;
		assert_true(before->start < after->start ||
			    (before->start == after->start && before->end < after->end));
	}
}

static void assert_owner(const struct partition *partition, unsigned count, uint64_t offset)
{
	unsigned found = partition_find(partition, offset);
	const struct extent *owner = partition_extent(partition, found);
	assert_in_range(offset, owner->start, owner->end - 1);
	assert_int_equal(owner->source == EXTENT_NONE, found >= count);
	for (unsigned i = found < count ? found + 1 : 0; i < count; i++) {
		const struct extent *rival = partition_extent(partition, i);
		assert_false(rival->start <= offset && offset < rival->end);
	}
}

static void gives_each_offset_to_the_innermost_extent(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (unsigned count = 0; count < 60; count++) {
		GArray *extents = extents_create();
		for (unsigned i = 0; i < count; i++) {
			struct extent extent = { .start = g_rand_int_range(random, 0, 300),
						 .source = EXTENT_LABEL };
			extent.end = extent.start + g_rand_int_range(random, 1, 30);
			g_array_append_val(extents, extent);
		}
		extents_sort(extents);
		struct partition *partition = partition_create(extents);
		for (uint64_t offset = 0; offset < 340; offset++)
			assert_owner(partition, count, offset);
		partition_destroy(partition);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorts_by_start_and_keeps_equals_in_order),
		cmocka_unit_test(gives_each_offset_to_the_innermost_extent),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
