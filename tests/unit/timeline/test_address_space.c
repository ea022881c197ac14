#include "timeline/address_space.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void assert_mapping(const struct mapping *mapping, uint64_t start, uint64_t end,
			   uint64_t offset)
{
	assert_int_equal(mapping->start, start);
	assert_int_equal(mapping->end, end);
	assert_int_equal(mapping->offset, offset);
}

static void link_to(struct address_space *space, const struct address_space *previous,
		    GPtrArray *nodes)
{
	struct mapping_span span = { space->mapping.start, space->mapping.end, &space->mapping };
	space->tree = mapping_tree_insert(previous ? previous->tree : NULL, span, nodes);
}

static void a_later_mapping_splits_an_earlier_one(G_GNUC_UNUSED void **state)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
	struct address_space wide = { .mapping = { 0x1000, 0x9000, 0x100 } };
	struct address_space space = { .mapping = { 0x3000, 0x4000, 0 } };
	link_to(&wide, NULL, nodes);
	link_to(&space, &wide, nodes);
	struct mapping found;
	assert_true(address_space_find(&space, 0x2fff, &found));
	assert_mapping(&found, 0x1000, 0x3000, 0x100);
	assert_true(address_space_find(&space, 0x3000, &found));
	assert_mapping(&found, 0x3000, 0x4000, 0);
	assert_true(address_space_find(&space, 0x4000, &found));
	assert_mapping(&found, 0x4000, 0x9000, 0x3100);
	assert_false(address_space_find(&space, 0x9000, &found));
}

static void later_versions_fill_holes_only(G_GNUC_UNUSED void **state)
{
	const struct address_space later = { .mapping = { 0x1000, 0x9000, 0 } };
	struct address_space space = { .mapping = { 0x1000, 0x2000, 0x500 }, .next = &later };
	g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
	link_to(&space, NULL, nodes);
	struct mapping found;
	assert_false(address_space_find(&space, 0x5000, &found));
	assert_true(address_space_find_soon(&space, 0x5000, &found));
	assert_mapping(&found, 0x2000, 0x9000, 0x1000);
	assert_true(address_space_find_soon(&space, 0x1000, &found));
	assert_mapping(&found, 0x1000, 0x2000, 0x500);
}

enum { VERSIONS = 600, ADDRESSES = 200 };

static void assert_shows(const struct address_space *space, const struct mapping *const *shown)
{
	for (uint64_t start = 0, end; start < ADDRESSES; start = end) {
		for (end = start; end < ADDRESSES && shown[end] == shown[start]; end++) {
			struct mapping_span span = mapping_tree_find(space->tree, end);
			assert_ptr_equal(span.mapping, shown[start]);
			assert_int_equal(span.start, start);
		}
		assert_int_equal(mapping_tree_find(space->tree, start).end,
				 end == ADDRESSES ? UINT64_MAX : end);
	}
}

static void every_version_keeps_what_it_showed(G_GNUC_UNUSED void **state)
{
	static struct address_space spaces[VERSIONS];
	static const struct mapping *shown[VERSIONS][ADDRESSES];
	g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int i = 1; i < VERSIONS; i++) {
		int parent = i % 9 ? i - 1 : g_rand_int_range(random, i / 2, i);
		int start = g_rand_int_range(random, 0, ADDRESSES - 1);
		int size = g_rand_int_range(random, 1, i % 7 ? 5 : 60);
		int end = MIN(start + size, ADDRESSES - 1);
		spaces[i].mapping = (struct mapping){ (uint64_t)start, (uint64_t)end };
		link_to(&spaces[i], &spaces[parent], nodes);
		for (int at = 0; at < ADDRESSES; at++)
			shown[i][at] =
				at >= start && at < end ? &spaces[i].mapping : shown[parent][at];
	}
	for (int i = 0; i < VERSIONS; i++)
		assert_shows(&spaces[i], shown[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_later_mapping_splits_an_earlier_one),
		cmocka_unit_test(later_versions_fill_holes_only),
		cmocka_unit_test(every_version_keeps_what_it_showed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
