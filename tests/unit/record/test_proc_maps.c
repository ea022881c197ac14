#include "base/proc_maps.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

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

static bool is_old_kernel;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	errno = ENOTTY;
	return is_old_kernel ? -1 : (int)syscall(SYS_ioctl, fd, request, argument);
}

static void assert_range_agrees(const GArray *all, uint64_t start, uint64_t size)
{
	g_autoptr(GArray) some = proc_maps_read_range(getpid(), PROT_EXEC, start, size);
	unsigned count = 0;
	for (unsigned i = 0; i < all->len; i++) {
		const struct proc_mapping *expected = &g_array_index(all, struct proc_mapping, i);
		if (expected->start >= start + size || expected->start + expected->size <= start)
			continue;
		assert_true(count < some->len);
		const struct proc_mapping *got = &g_array_index(some, struct proc_mapping, count++);
		assert_int_equal(got->start, expected->start);
		assert_int_equal(got->size, expected->size);
		assert_int_equal(got->offset, expected->offset);
		assert_int_equal(got->protection, expected->protection);
		assert_int_equal(got->flags, expected->flags);
		assert_int_equal(got->major, expected->major);
		assert_int_equal(got->minor, expected->minor);
		assert_int_equal(got->inode, expected->inode);
		assert_string_equal(got->path, expected->path);
	}
	assert_int_equal(some->len, count);
}

static void test_a_range_is_read_as_the_whole_is(G_GNUC_UNUSED void **state)
{
	int fd = memfd_create("two\nlines", 0);
	assert_true(mmap(NULL, 8192, PROT_EXEC, MAP_SHARED, fd, 4096) != MAP_FAILED);
	assert_true(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	g_autoptr(GArray) all = proc_maps_read(getpid(), PROT_EXEC);
	assert_true(all->len > 3);
	for (int old = 0; old <= 1; old++) {
		is_old_kernel = old;
		assert_range_agrees(all, 0, UINT64_MAX);
		for (unsigned i = 0; i < all->len; i++) {
			const struct proc_mapping *code =
				&g_array_index(all, struct proc_mapping, i);
			assert_range_agrees(all, code->start - 1, 1);
			assert_range_agrees(all, code->start, code->size);
			assert_range_agrees(all, code->start + code->size - 1, 2);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_user_code_is_taken_from_maps),
		cmocka_unit_test(test_a_range_is_read_as_the_whole_is),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
