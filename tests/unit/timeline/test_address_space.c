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

static void a_later_mapping_splits_an_earlier_one(G_GNUC_UNUSED void **state)
{
	const struct address_space wide = { .mapping = { 0x1000, 0x9000, 0x100 } };
	const struct address_space space = { .mapping = { 0x3000, 0x4000, 0 }, .previous = &wide };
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
	const struct address_space space = { .mapping = { 0x1000, 0x2000, 0x500 }, .next = &later };
	struct mapping found;
	assert_false(address_space_find(&space, 0x5000, &found));
	assert_true(address_space_find_soon(&space, 0x5000, &found));
	assert_mapping(&found, 0x2000, 0x9000, 0x1000);
	assert_true(address_space_find_soon(&space, 0x1000, &found));
	assert_mapping(&found, 0x1000, 0x2000, 0x500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_later_mapping_splits_an_earlier_one),
		cmocka_unit_test(later_versions_fill_holes_only),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
