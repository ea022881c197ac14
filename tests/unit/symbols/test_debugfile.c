#include "tests/unit/symbols/workbench.h"

#define BUILD_ID "0123456789abcdef0123456789abcdef01234567890abcde"
#define BY_BUILD_ID \
	"root/usr/lib/debug/.build-id/01/23456789abcdef0123456789abcdef01234567890abcde.debug"

static bool has_names(const char *path, const char *symfs)
{
	g_autoptr(Binary) binary =
		binary_open(path, &(struct binary_options){ .symfs = symfs }, NULL);
	return g_str_equal(function_at_symbol(binary, "file_local")->name, "file_local");
}

static void split(void **state)
{
	workbench_build(state);
	shell("objcopy --only-keep-debug program names.debug");
}

static void finds_a_file_by_its_whole_build_id(void **state)
{
	split(state);
	shell("install -D names.debug " BY_BUILD_ID);
	assert_true(has_names("stripped", "root"));
	assert_false(has_names("stripped", NULL));

	/* Another build, which differs only after the bytes that the kernel keeps. */
	shell("LC_ALL=C sed -i 's/\\x89\\x0a\\xbc\\xde/\\x89\\x0a\\xbc\\xdf/' -z " BY_BUILD_ID);
	assert_false(has_names("stripped", "root"));
}

static void follows_a_debug_link(void **state)
{
	split(state);
	shell("objcopy --add-gnu-debuglink=names.debug stripped");
	assert_true(has_names("stripped", NULL));
	shell("mkdir .debug elsewhere && mv names.debug .debug && ln -s ../stripped "
	      "elsewhere/link");
	assert_true(has_names("stripped", NULL));
	assert_true(has_names("elsewhere/link", NULL));

	shell("install -D stripped root/bin/stripped &&"
	      " install -D .debug/names.debug root/usr/lib/debug/bin/names.debug");
	assert_true(has_names("root/bin/stripped", "root"));
	assert_false(has_names("root/bin/stripped", NULL));
}

static void refuses_a_linked_file_from_another_build(void **state)
{
	split(state);
	shell("objcopy --add-gnu-debuglink=names.debug stripped &&"
	      " objcopy -R .note.gnu.build-id --add-symbol extra=1 names.debug");
	assert_false(has_names("stripped", NULL));
	shell("rm names.debug && mkfifo names.debug");
	assert_false(has_names("stripped", NULL));
}

static void reads_minidebuginfo(void **state)
{
	require(HAVE_LZMA ? "xz --version" : "false", "liblzma and xz");
	split(state);
	shell("xz names.debug && head -c 300 names.debug.xz > cut.xz &&"
	      " objcopy --add-section .gnu_debugdata=names.debug.xz stripped whole &&"
	      " objcopy --add-section .gnu_debugdata=cut.xz stripped cut");
	assert_true(has_names("whole", NULL));
	assert_false(has_names("cut", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		{ "finds_a_file_by_its_whole_build_id", finds_a_file_by_its_whole_build_id,
		  workbench_enter, workbench_leave, "-Wl,--build-id=0x" BUILD_ID },
		WORKBENCH_TEST(follows_a_debug_link),
		WORKBENCH_VARIANT(follows_a_debug_link, "-Wl,--build-id=none"),
		WORKBENCH_TEST(refuses_a_linked_file_from_another_build),
		WORKBENCH_TEST(reads_minidebuginfo),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
