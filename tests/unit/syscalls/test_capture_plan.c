#include "calls.h"
#include "syscalls/capture_plan.h"

#include <linux/futex.h>

static const struct syscall_plan *plan_of(enum syscall_abi abi, const char *name)
{
	return syscall_capture_plan(abi, syscall_number(abi, name));
}

static void assert_step(const struct syscall_step *step, int argument, int when, int how,
			int length_argument)
{
	assert_int_equal(step->argument, argument);
	assert_int_equal(step->when, when);
	assert_int_equal(step->how, how);
	assert_int_equal(step->length_argument, length_argument);
	assert_true(syscall_step_applies(step, 0x1234));
}

static void test_paths_and_descriptors(G_GNUC_UNUSED void **state)
{
	const struct syscall_plan *plan = plan_of(SYSCALL_ABI_X86_64, "openat");

	assert_int_equal(plan->step_count, 1);
	assert_step(&plan->steps[0], 1, SYSCALL_STEP_AT_ENTRY, SYSCALL_STEP_STRING, 0);
	assert_false(plan->steps[0].limited);
	assert_int_equal(plan->descriptors, 1 | SYSCALL_PLAN_RESULT_DESCRIPTOR);
}

static void test_lengths(G_GNUC_UNUSED void **state)
{
	const struct syscall_plan *plan = plan_of(SYSCALL_ABI_X86_64, "recvfrom");

	assert_int_equal(plan->step_count, 2);
	assert_step(&plan->steps[0], 1, SYSCALL_STEP_AT_EXIT, SYSCALL_STEP_LENGTH_IN_RESULT, 2);
	assert_true(plan->steps[0].limited);
	assert_step(&plan->steps[1], 4, SYSCALL_STEP_AT_EXIT, SYSCALL_STEP_LENGTH_BEHIND_POINTER,
		    5);
}

static void test_the_environment_is_not_copied(G_GNUC_UNUSED void **state)
{
	const struct syscall_plan *plan = plan_of(SYSCALL_ABI_X86_64, "execve");

	assert_int_equal(plan->step_count, 2);
	assert_step(&plan->steps[0], 0, SYSCALL_STEP_AT_ENTRY, SYSCALL_STEP_STRING, 0);
	assert_step(&plan->steps[1], 1, SYSCALL_STEP_AT_ENTRY, SYSCALL_STEP_ARGV, 0);
}

static void test_i386_has_its_own_registers_and_sizes(G_GNUC_UNUSED void **state)
{
	assert_int_equal(plan_of(SYSCALL_ABI_X86_64, "fanotify_mark")->steps[0].argument, 4);
	assert_int_equal(plan_of(SYSCALL_ABI_I386, "fanotify_mark")->steps[0].argument, 5);
	assert_int_equal(plan_of(SYSCALL_ABI_X86_64, "nanosleep")->steps[0].size, 16);
	assert_int_equal(plan_of(SYSCALL_ABI_I386, "nanosleep")->steps[0].size, 8);
}

static void test_only_a_waiting_futex_has_a_timeout(G_GNUC_UNUSED void **state)
{
	const struct syscall_step *step = &plan_of(SYSCALL_ABI_X86_64, "futex")->steps[0];

	assert_int_equal(step->argument, 3);
	assert_int_equal(step->condition_argument, 1);
	assert_true(syscall_step_applies(step, FUTEX_WAIT));
	assert_true(syscall_step_applies(step, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME));
	assert_false(syscall_step_applies(step, FUTEX_WAKE_PRIVATE));
	assert_false(syscall_step_applies(step, 64));
}

static void test_unknown_numbers_copy_nothing(G_GNUC_UNUSED void **state)
{
	assert_int_equal(syscall_capture_plan(SYSCALL_ABI_X86_64, -1)->step_count, 0);
	assert_int_equal(syscall_capture_plan(SYSCALL_ABI_I386, SYSCALL_NR_LIMIT)->step_count, 0);
}

/* Printing falls back to the pointer if it needs more than the plan copies. */
static void test_every_structure_is_copied_far_enough_to_print(G_GNUC_UNUSED void **state)
{
	static const uint8_t zeros[SYSCALL_PLAN_MAX_SIZE];
	size_t checked = 0;

	for (int i = 0; i < 2 * SYSCALL_NR_LIMIT; i++) {
		const struct syscall_plan *plan = syscall_capture_plan(i % 2, i / 2);

		for (const struct syscall_step *step = plan->steps;
		     step < plan->steps + plan->step_count; step++) {
			struct syscall_call call = { i % 2, true, true, i / 2, { 1 }, 1 };
			g_autoptr(GString) text = g_string_new(NULL);

			assert_in_range(step->size, 1, SYSCALL_PLAN_MAX_SIZE);
			if (step->condition_mask)
				call.args[step->condition_argument] =
					__builtin_ctz(step->condition_values);
			call.args[step->argument] = 0xabcdef;
			call = with(call, CAPTURE(step->argument, zeros, step->size, 0));
			syscall_append_args(&call, text);
			if (strstr(text->str, "0xabcdef"))
				fail_msg("%s(%s)", syscall_name(call.abi, call.nr), text->str);
			checked++;
		}
	}
	assert_true(checked > 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_paths_and_descriptors),
		cmocka_unit_test(test_lengths),
		cmocka_unit_test(test_the_environment_is_not_copied),
		cmocka_unit_test(test_i386_has_its_own_registers_and_sizes),
		cmocka_unit_test(test_only_a_waiting_futex_has_a_timeout),
		cmocka_unit_test(test_unknown_numbers_copy_nothing),
		cmocka_unit_test(test_every_structure_is_copied_far_enough_to_print),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
