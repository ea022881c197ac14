#include "record/session/output.h"

#include "scratch.h"

#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void write_recording(const char *folder, const char *name, bool publish)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autoptr(Output) output = output_open(path, -1, NULL);
	assert_non_null(output);
	assert_int_equal(write(output_fd(output), "new", 3), 3);
	if (publish)
		assert_true(output_publish(output, NULL));
}

/* `expected` is NULL for a file that should not exist. */
static void assert_holds(const char *folder, const char *name, const char *expected)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *text = NULL;
	assert_int_equal(g_file_get_contents(path, &text, NULL, NULL), expected != NULL);
	if (expected)
		assert_string_equal(text, expected);
}

static void test_nothing_changes_until_publication(void **state)
{
	assert_true(scratch_write(*state, "a", "earlier"));
	assert_true(scratch_write(*state, "a.old", "earliest"));
	write_recording(*state, "a", false);
	assert_holds(*state, "a", "earlier");
	assert_holds(*state, "a.old", "earliest");
	write_recording(*state, "a", true);
	assert_holds(*state, "a", "new");
	assert_holds(*state, "a.old", "earlier");
}

static void test_an_empty_file_is_not_kept(void **state)
{
	assert_true(scratch_write(*state, "a", ""));
	write_recording(*state, "a", true);
	assert_holds(*state, "a", "new");
	assert_holds(*state, "a.old", NULL);
}

static void test_a_link_is_followed(void **state)
{
	assert_true(scratch_write(*state, "a", "earlier"));
	g_autofree char *link = g_build_filename(*state, "link", NULL);
	assert_int_equal(symlink("a", link), 0);
	write_recording(*state, "link", true);
	assert_holds(*state, "a", "new");
	assert_holds(*state, "a.old", "earlier");
	assert_true(g_file_test(link, G_FILE_TEST_IS_SYMLINK));
}

static void test_what_cannot_hold_a_recording_is_refused(void **state)
{
	g_autofree char *fifo = g_build_filename(*state, "fifo", NULL);
	g_autofree char *nowhere = g_build_filename(*state, "missing/a", NULL);
	assert_int_equal(mkfifo(fifo, 0600), 0);
	const char *const paths[] = { "", "-", *state, fifo, nowhere };
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		g_autoptr(GError) error = NULL;
		assert_null(output_open(paths[i], -1, &error));
		assert_non_null(strstr(error->message, "-o"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_nothing_changes_until_publication,
						scratch_create, scratch_destroy),
		cmocka_unit_test_setup_teardown(test_an_empty_file_is_not_kept, scratch_create,
						scratch_destroy),
		cmocka_unit_test_setup_teardown(test_a_link_is_followed, scratch_create,
						scratch_destroy),
		cmocka_unit_test_setup_teardown(test_what_cannot_hold_a_recording_is_refused,
						scratch_create, scratch_destroy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
