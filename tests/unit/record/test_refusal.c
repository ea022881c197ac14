#include "record/perf/refusal.h"

#include "record/core/error.h"

#include <errno.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void test_each_refusal_names_cause_and_remedy(G_GNUC_UNUSED void **state)
{
	static const struct {
		int error;
		bool user_only;
		struct refusal_setting setting;
		const char *cause, *remedy;
	} cases[] = {
		{ EACCES, false, { 2 }, "perf_event_paranoid is 2", "paranoid=1" },
		{ EACCES, true, { 3 }, "perf_event_paranoid is 3", "paranoid=2" },
		{ EACCES, true, { 3, .has_perfmon = true }, "perf_event_paranoid is 3", "root" },
		/* In these three the setting is not to blame. */
		{ EACCES, true, { 2 }, "permission for E is denied", "root" },
		{ EACCES,
		  false,
		  { 2, .has_perfmon = true },
		  "permission for E is denied",
		  "security module" },
		{ EPERM,
		  false,
		  { 4, .under_seccomp = true },
		  "permission for E is denied, under a seccomp filter",
		  "PERFMON" },
		{ EBUSY, true, { 2 }, "the PMU is busy with another PT, LBR or BTS user", "stop" },
		{ EMFILE, true, { 2 }, "too many files are open", "ulimit -n" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct perf_event_attr attr = { .exclude_kernel = cases[i].user_only };
		g_autoptr(GError) error = NULL;
		refusal_explain("E", &attr, cases[i].error, &cases[i].setting, &error);
		assert_true(obstacle_is(error));
		g_autofree char *cause = obstacle_cause(error);
		assert_string_equal(cause, cases[i].cause);
		assert_non_null(strstr(obstacle_remedy(error), cases[i].remedy));
	}
}

static void test_an_unforeseen_errno_gets_no_guessed_remedy(G_GNUC_UNUSED void **state)
{
	g_autoptr(GError) error = NULL;
	refusal_explain("E", &(struct perf_event_attr){ 0 }, EIO, &(struct refusal_setting){ 2 },
			&error);
	assert_string_equal(error->message, "the kernel refuses E: Input/output error");
	assert_null(obstacle_remedy(error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_refusal_names_cause_and_remedy),
		cmocka_unit_test(test_an_unforeseen_errno_gets_no_guessed_remedy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
