#include "base/proc_maps.h"

#include <sys/mman.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void test_only_user_code_is_taken_from_maps(G_GNUC_UNUSED void **state)
{
	g_autoptr(GArray) mappings = proc_maps_parse(
		"1000-2000 r--p 00000000 fe:01 77    /bin/data\n"
		"2000-5000 r-xp 00001000 fe:01 77    /bin/a b\\012c (deleted)\n"
		"6000-7000 rwxs 00000000 00:00 0 \n"
		"8000-9000 r\n"
		"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0    [vsyscall]\n",
		PROT_EXEC);
	assert_int_equal(mappings->len, 2);
	const struct proc_mapping *code = (const void *)mappings->data;
	assert_int_equal(code[0].start, 0x2000);
	assert_int_equal(code[0].size, 0x3000);
	assert_int_equal(code[0].offset, 0x1000);
	assert_int_equal(code[0].major, 0xfe);
	assert_int_equal(code[0].inode, 77);
	assert_string_equal(code[0].path, "/bin/a b\nc (deleted)");
	assert_int_equal(code[1].protection, PROT_READ | PROT_WRITE | PROT_EXEC);
	assert_int_equal(code[1].flags, MAP_SHARED);
	assert_string_equal(code[1].path, "//anon");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_user_code_is_taken_from_maps),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
