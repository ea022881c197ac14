#include "base/id_map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void it_agrees_with_an_array_through_random_changes(G_GNUC_UNUSED void **state)
{
	enum { IDS = 200, CHANGES = 5000 };
	void *expected[IDS] = { 0 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_auto(IdMap) map;
	id_map_init(&map, g_free);
	for (int change = 0; change < CHANGES; change++) {
		uint64_t changed = (uint64_t)g_rand_int_range(random, 0, IDS);
		expected[changed] = g_rand_boolean(random) ? g_malloc(1) : NULL;
		/* Cubes collide, which neighbouring ids hardly do. */
		if (expected[changed])
			id_map_put(&map, changed * changed * changed, expected[changed]);
		else
			id_map_remove(&map, changed * changed * changed);
		size_t count = 0;
		for (uint64_t i = 0; i < IDS; i++) {
			assert_ptr_equal(id_map_find(&map, i * i * i), expected[i]);
			count += expected[i] != NULL;
		}
		assert_int_equal(map.count, count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_agrees_with_an_array_through_random_changes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
