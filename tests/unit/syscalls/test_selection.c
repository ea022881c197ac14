#include "syscalls/selection.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Checks which of a few x86-64 calls `text` selects. */
static void assert_selects(const char *text, const char *expected)
{
	static const char *const probes[] = { "read",	"openat", "futex", "connect",
					      "execve", "mmap",	  "kill",  "shmget" };
	struct syscall_selection selection;
	g_autoptr(GString) names = g_string_new(NULL);

	assert_true(syscall_selection_parse(text, &selection, NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
		if (syscall_selection_has(&selection, SYSCALL_ABI_X86_64,
					  syscall_number(SYSCALL_ABI_X86_64, probes[i])))
			g_string_append_printf(names, "%s ", probes[i]);
	}
	assert_string_equal(g_strchomp(names->str), expected);
}

static void assert_refused(const char *text, const char *message)
{
	struct syscall_selection selection;
	g_autoptr(GError) error = NULL;

	assert_false(syscall_selection_parse(text, &selection, &error));
	if (!strstr(error->message, message))
		fail_msg("%s", error->message);
}

static void test_lists(G_GNUC_UNUSED void **state)
{
	assert_selects("openat,read", "read openat");
	assert_selects(" TRACE=OpenAt, read  kill,", "read openat kill");
	assert_selects("open*", "openat");
	assert_selects("?nonesuch,read", "read");
	assert_selects("none", "");
	assert_selects("all", "read openat futex connect execve mmap kill shmget");
}

static void test_negation(G_GNUC_UNUSED void **state)
{
	assert_selects("!futex", "read openat connect execve mmap kill shmget");
	assert_selects("trace=! futex,%desc", "execve kill shmget");
	assert_selects("!futex,!read", "openat connect execve mmap kill shmget");
	assert_selects("%file,!execve", "openat");
	assert_selects("!all", "");
}

static void test_classes(G_GNUC_UNUSED void **state)
{
	assert_selects("trace=%file", "openat execve");
	assert_selects("file", "openat execve");
	assert_selects("%network,%memory", "connect mmap");
	assert_selects("%process", "execve kill");
	assert_selects("signal,ipc", "kill shmget");
	assert_selects("%DESC", "read openat connect mmap");
}

static void test_each_abi_has_its_own_numbers(G_GNUC_UNUSED void **state)
{
	struct syscall_selection selection;

	assert_true(syscall_selection_parse("write,mmap2", &selection, NULL));
	assert_int_equal(selection.bits[SYSCALL_ABI_X86_64][0], 1 << 1);
	assert_int_equal(selection.bits[SYSCALL_ABI_I386][0], 1 << 4);
	assert_true(syscall_selection_has(&selection, SYSCALL_ABI_I386, 192));
	assert_false(syscall_selection_has(&selection, SYSCALL_ABI_X86_64, 192));
	assert_false(syscall_selection_has(&selection, SYSCALL_ABI_X86_64, 9999));
}

static void test_negation_keeps_unknown_numbers(G_GNUC_UNUSED void **state)
{
	struct syscall_selection selection;

	assert_true(syscall_selection_parse("!futex", &selection, NULL));
	assert_true(syscall_selection_has(&selection, SYSCALL_ABI_X86_64, 400));
	assert_true(syscall_selection_has(&selection, SYSCALL_ABI_X86_64, 9999));
	assert_true(syscall_selection_has(&selection, SYSCALL_ABI_X86_64, -1));
}

static void test_mistakes(G_GNUC_UNUSED void **state)
{
	g_autofree char *long_name = g_strnfill(5000, 'x');

	assert_refused("read,opneat", "unknown syscall 'opneat'; did you mean 'openat'?");
	assert_refused("%fiel", "unknown syscall class '%fiel'; did you mean '%file'?");
	assert_refused("netwrok", "did you mean '%network'?");
	assert_refused("zzzzzzzz", "unknown syscall 'zzzzzzzz'; give a name such as openat");
	assert_refused(long_name, "give a name such as openat");
	assert_refused("*\377\33", "unknown syscall '*\\377\\033'");
	assert_refused("", "empty");
	assert_refused("trace=!,", "empty");
	assert_refused("signal=all", "only 'trace='");
}

static void test_errors_by_name(G_GNUC_UNUSED void **state)
{
	g_autoptr(GError) error = NULL;
	int number = 0;

	assert_int_equal(syscall_error_number("enoent"), 2);
	assert_int_equal(syscall_error_number("EWOULDBLOCK"), 11);
	assert_int_equal(syscall_error_number("ENOPE"), 0);
	assert_true(syscall_error_parse("13", &number, NULL));
	assert_int_equal(number, 13);
	assert_false(syscall_error_parse("EACCESS", &number, &error));
	assert_string_equal(error->message, "unknown error 'EACCESS'; did you mean 'EACCES'?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_lists),
		cmocka_unit_test(test_negation),
		cmocka_unit_test(test_classes),
		cmocka_unit_test(test_each_abi_has_its_own_numbers),
		cmocka_unit_test(test_negation_keeps_unknown_numbers),
		cmocka_unit_test(test_mistakes),
		cmocka_unit_test(test_errors_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
