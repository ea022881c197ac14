/* The memory that is read is the test's own. */
#include "record/ptrace/memory.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { PAGE = 4096, SIZE = 64 * PAGE };

/* SIZE bytes without a NUL, and then a page that cannot be read. */
static uint8_t *map_pattern(void)
{
	uint8_t *bytes =
		mmap(NULL, SIZE + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < SIZE; i++)
		bytes[i] = (uint8_t)(i % 251 + 1);
	assert_int_equal(mprotect(bytes + SIZE, PAGE, PROT_NONE), 0);
	return bytes;
}

static void test_reads_more_than_it_keeps_and_stops_at_a_hole(G_GNUC_UNUSED void **state)
{
	uint8_t *bytes = map_pattern();
	g_autofree uint8_t *copy = g_malloc(SIZE + PAGE);
	struct tracee_memory *memory = tracee_memory_create();
	tracee_memory_reset(memory, getpid());
	assert_int_equal(tracee_memory_read(memory, (uintptr_t)bytes + 5, copy, SIZE), SIZE - 5);
	assert_memory_equal(copy, bytes + 5, SIZE - 5);
	tracee_memory_destroy(memory);
	munmap(bytes, SIZE + PAGE);
}

static void test_a_bad_hint_does_not_hide_the_next(G_GNUC_UNUSED void **state)
{
	uint8_t *bytes = map_pattern();
	bytes[PAGE + 2] = 0;
	uint8_t copy[64];
	uintptr_t string = (uintptr_t)bytes + PAGE - 3;
	struct tracee_memory *memory = tracee_memory_create();
	tracee_memory_reset(memory, getpid());
	tracee_memory_expect(memory, (uintptr_t)bytes + SIZE - 8, 64);
	tracee_memory_expect(memory, string, 64);
	assert_int_equal(tracee_memory_source(memory, 0, DESCRIPTOR_NUMBER)
				 .read(memory, string, copy, sizeof(copy), true),
			 6);
	assert_memory_equal(copy, bytes + PAGE - 3, 6);
	assert_int_equal(tracee_memory_read(memory, (uintptr_t)bytes + SIZE - 8, copy, 64), 8);
	assert_int_equal(tracee_memory_read(memory, UINT64_MAX - 3, copy, 64), 0);
	assert_false(tracee_memory_was_denied(memory));
	tracee_memory_destroy(memory);
	munmap(bytes, SIZE + PAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_reads_more_than_it_keeps_and_stops_at_a_hole),
		cmocka_unit_test(test_a_bad_hint_does_not_hide_the_next),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
