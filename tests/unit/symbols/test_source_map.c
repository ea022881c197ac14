#include "symbols/source_map.h"
#include "workbench.h"

#include <stdlib.h>

static uint32_t line_of(const char *source, const char *comment)
{
	g_autofree char *found = shell_output("grep -n '%s' '%s'", comment, source);
	return (uint32_t)strtoul(found, NULL, 10);
}

static guint count_offsets(struct source_map *map, const char *file, uint32_t line)
{
	g_autoptr(GArray) offsets = source_map_find_line(map, file, line);
	return offsets->len;
}

static void a_line_is_found_in_each_inlined_copy(G_GNUC_UNUSED void **state)
{
	g_autofree char *source = fixture_path("inlined.c");
	shell("gcc -g -O1 -no-pie '%s' -o program", source);
	g_autoptr(Binary) binary = must_open("program");
	struct source_map *map = binary_source_map(binary);
	uint32_t line = line_of(source, "in count");

	g_autoptr(GArray) offsets = source_map_find_line(map, "inlined.c", line);
	assert_int_equal(offsets->len, 2);
	g_autofree char *expected = g_strdup_printf("inlined.c:%u", line);
	for (guint i = 0; i < offsets->len; i++) {
		uint64_t address = binary_address_of(binary, g_array_index(offsets, uint64_t, i));
		g_autofree char *found =
			shell_output("addr2line -e program %" G_GINT64_MODIFIER "x", address);
		assert_non_null(strstr(found, expected));
	}
	assert_int_equal(count_offsets(map, "fixtures/inlined.c", line), 2);
	assert_int_equal(count_offsets(map, "lined.c", line), 0);
	assert_int_equal(count_offsets(map, "inlined.c", 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { WORKBENCH_TEST(a_line_is_found_in_each_inlined_copy) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
