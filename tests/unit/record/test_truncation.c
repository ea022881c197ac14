/* The file shrinks between the recorder's check of it and the unwinder's reads. */
#include "record/sink/code/truncation.h"

#include "symbols/image.h"
#include "symbols/unwind_table.h"

#include <sys/mman.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { STRIDE = 61 };

/* Returns how many offsets have a rule, once a copy of this program is cut to `eighths`. */
static unsigned count_rules(unsigned eighths, bool is_in_use)
{
	g_autofree char *bytes = NULL;
	size_t size = 0;
	assert_true(g_file_get_contents("/proc/self/exe", &bytes, &size, NULL));
	int fd = memfd_create("program", MFD_CLOEXEC);
	assert_int_equal(write(fd, bytes, size), size);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct image *image = image_open(path, NULL);
	assert_non_null(image);
	struct region code = image_section_named(image, ".text")->region;
	struct region rules = image_section_named(image, ".eh_frame")->region;
	struct unwind_table *table = unwind_table_create(image, path);
	if (is_in_use)
		unwind_table_rule(table, code.offset);

	assert_int_equal(ftruncate(fd, (off_t)((rules.offset + rules.size) * eighths / 8)), 0);
	unsigned count = 0;
	for (uint64_t at = 1; at < code.size; at += STRIDE)
		count += unwind_table_rule(table, code.offset + at)->kind == UNWIND_CALL;
	unwind_table_destroy(table);
	close(fd);
	return count;
}

static void test_the_unwinder_loses_rules_and_lives(G_GNUC_UNUSED void **state)
{
	struct sigaction original;
	truncation_guard(&original);
	unsigned whole = count_rules(8, true);
	assert_true(whole > 0);
	truncation_unguard(&original);

	for (unsigned eighths = 0; eighths < 4; eighths++) {
		truncation_guard(&original);
		assert_false(truncation_was_met());
		assert_int_equal(count_rules(eighths, false), 0);
		assert_true(count_rules(eighths, true) < whole / 2);
		assert_true(truncation_was_met());
		truncation_unguard(&original);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_unwinder_loses_rules_and_lives),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
