#include "record/core/error.h"
#include "record/ptrace/diagnosis.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void expect(struct diagnosis_facts facts, const char *cause, const char *remedy)
{
	facts.tid = 7;
	facts.cause = EPERM;
	g_autoptr(GError) error = NULL;
	assert_false(diagnosis_judge(&facts, &error));
	assert_true(obstacle_is(error));
	g_autofree char *given = obstacle_cause(error);
	assert_non_null(strstr(given, cause));
	assert_non_null(strstr(obstacle_remedy(error), remedy));
}

static void test_each_yama_scope_has_its_remedy(G_GNUC_UNUSED void **state)
{
	expect((struct diagnosis_facts){ .yama_scope = 1 }, "scope is 1", "ptrace_scope=0");
	expect((struct diagnosis_facts){ .yama_scope = 2 }, "scope is 2", "ptrace_scope=0");
	expect((struct diagnosis_facts){ .yama_scope = 2, .is_command = true }, "scope is 2",
	       "ptrace_scope=1");
	expect((struct diagnosis_facts){ .yama_scope = 3 }, "scope is 3", "restart");
}

static void test_yama_is_not_blamed_for_other_causes(G_GNUC_UNUSED void **state)
{
	expect((struct diagnosis_facts){ .yama_scope = 1, .is_command = true },
	       "refused for the command", "SELinux");
	expect((struct diagnosis_facts){ .yama_scope = 1, .tracer = 9 },
	       "task 7 is already traced by process 9", "one tracer");
	expect((struct diagnosis_facts){ .yama_scope = 1, .is_of_another_user = true },
	       "another user", "as root");
	expect((struct diagnosis_facts){ .yama_scope = 1, .is_undumpable = true }, "undumpable",
	       "as root");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_yama_scope_has_its_remedy),
		cmocka_unit_test(test_yama_is_not_blamed_for_other_causes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
