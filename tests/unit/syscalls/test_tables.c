/* Checks the numbers of calls against the macros of the installed kernel headers.
 * Usage: test_tables X86_64_MACROS I386_MACROS */
#include "syscalls/describe.h"
#include "syscalls/tables.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Maps the name of each macro that is a plain number, less its prefix, to that number. */
static GHashTable *read_macros(const char *path, const char *prefix)
{
	GHashTable *macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autofree char *text = NULL;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (size_t i = 0; lines[i]; i++) {
		g_auto(GStrv) words = g_strsplit(lines[i], " ", -1);

		if (g_strv_length(words) != 3 || !g_str_has_prefix(words[1], prefix) ||
		    !g_ascii_isdigit(words[2][0]))
			continue;
		uint64_t value = g_ascii_strtoull(words[2], NULL, 0);
		g_hash_table_insert(macros, g_strdup(words[1] + strlen(prefix)),
				    g_memdup2(&value, sizeof(value)));
	}
	return macros;
}

/* Headers that are newer than the tables may go on beyond their end. */
static void check_numbers(enum syscall_abi abi, const char *path)
{
	g_autoptr(GHashTable) macros = read_macros(path, "__NR_");
	uint64_t last = SYSCALL_NR_LIMIT;
	GHashTableIter iterator;
	void *name = NULL;
	void *value = NULL;

	while (!syscall_name(abi, (int64_t)last))
		last--;
	assert_true(last >= 472);
	assert_true(g_hash_table_size(macros) > 300);
	g_hash_table_iter_init(&iterator, macros);
	while (g_hash_table_iter_next(&iterator, &name, &value)) {
		uint64_t nr = *(uint64_t *)value;

		if (nr <= last && g_strcmp0(syscall_name(abi, (int64_t)nr), name) != 0)
			fail_msg("%s should have number %d", (char *)name, (int)nr);
	}
}

static void test_x86_64_numbers(void **state)
{
	check_numbers(SYSCALL_ABI_X86_64, ((char **)*state)[0]);
}

static void test_i386_numbers(void **state)
{
	check_numbers(SYSCALL_ABI_I386, ((char **)*state)[1]);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_x86_64_numbers, argv + 1),
		cmocka_unit_test_prestate(test_i386_numbers, argv + 1),
	};

	return argc == 3 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
