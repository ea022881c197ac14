#include "timeline/syscall_pairing.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/syscall.h>

enum { PID = 10, OTHER_THREAD = 11 };

struct pass {
	struct syscall_pairing pairing;
	GPtrArray *calls;
};

static struct pass begin(struct id_map *distant, bool skims)
{
	struct pass pass = { .calls = g_ptr_array_new_with_free_func(
				     (GDestroyNotify)syscall_record_unref) };
	syscall_pairing_init(&pass.pairing, distant, skims);
	return pass;
}

static void end(struct pass *pass)
{
	syscall_pairing_deinit(&pass->pairing);
	g_ptr_array_unref(pass->calls);
}

/* The position serves as the time, and as an exit's result. */
static const struct syscall_record *add(struct pass *pass, int32_t tid, bool is_exit, int64_t nr,
					uint64_t position)
{
	const struct perfdata_record record = { .pid = PID, .tid = tid, .time = position };
	struct syscall_sample sample = { .is_exit = is_exit,
					 .nr = nr,
					 .values = (uint64_t[SYSCALL_MAX_ARGS]){ position } };
	struct syscall_record *call =
		syscall_pairing_add(&pass->pairing, &record, &sample, position);
	g_ptr_array_add(pass->calls, call);
	return call;
}

static void exits_join_the_entry_of_their_own_thread(G_GNUC_UNUSED void **state)
{
	g_auto(IdMap) distant;
	syscall_pairing_init_distant(&distant);
	struct pass pass = begin(&distant, false);
	const struct syscall_record *first = add(&pass, PID, false, SYS_read, 1);
	const struct syscall_record *second = add(&pass, OTHER_THREAD, false, SYS_rt_sigreturn, 2);
	assert_ptr_equal(add(&pass, OTHER_THREAD, true, -1, 3), second);
	assert_ptr_equal(add(&pass, PID, true, SYS_read, 9), first);
	uint64_t duration;
	assert_true(syscall_record_duration(first, &duration));
	assert_int_equal(duration, 8);
	end(&pass);
}

static void an_exit_after_a_loss_joins_nothing(G_GNUC_UNUSED void **state)
{
	g_auto(IdMap) distant;
	syscall_pairing_init_distant(&distant);
	struct pass pass = begin(&distant, false);
	const struct syscall_record *entry = add(&pass, PID, false, SYS_read, 1);
	syscall_pairing_forget(&pass.pairing);
	assert_false(add(&pass, PID, true, SYS_read, 2)->call.has_args);
	assert_false(entry->call.has_result);
	end(&pass);
}

static void an_exec_by_another_thread_returns_in_the_leader(G_GNUC_UNUSED void **state)
{
	g_auto(IdMap) distant;
	syscall_pairing_init_distant(&distant);
	struct pass pass = begin(&distant, false);
	const struct syscall_record *entry = add(&pass, OTHER_THREAD, false, SYS_execve, 1);
	assert_int_equal(syscall_pairing_exec(&pass.pairing, PID), OTHER_THREAD);
	assert_ptr_equal(add(&pass, PID, true, SYS_execve, 2), entry);
	end(&pass);
}

static void the_second_pass_knows_a_distant_exit_at_the_entry(G_GNUC_UNUSED void **state)
{
	g_auto(IdMap) distant;
	syscall_pairing_init_distant(&distant);
	struct pass first_pass = begin(&distant, true);
	add(&first_pass, PID, false, SYS_read, 1);
	add(&first_pass, PID, true, SYS_read, 1 + SYSCALL_PAIRING_WINDOW);
	end(&first_pass);

	struct pass replay = begin(&distant, false);
	const struct syscall_record *entry = add(&replay, PID, false, SYS_read, 1);
	assert_true(entry->call.has_result);
	assert_int_equal(entry->call.result, 1 + SYSCALL_PAIRING_WINDOW);
	end(&replay);
}

static bool skip_sample(struct pass *pass, int32_t tid, bool is_exit, int64_t nr, uint64_t position)
{
	const struct perfdata_record record = { .pid = PID, .tid = tid, .time = position };
	const struct syscall_sample sample = { .is_exit = is_exit, .nr = nr };
	return syscall_pairing_skip(&pass->pairing, &record, &sample, position);
}

/* Starts a first pass with a read at positions 1 and 2, after which entries can be skipped. */
static struct pass begin_skipping(struct id_map *distant)
{
	struct pass pass = begin(distant, true);
	assert_false(skip_sample(&pass, PID, false, SYS_read, 1));
	add(&pass, PID, false, SYS_read, 1);
	g_ptr_array_set_size(pass.calls, 0);
	assert_true(skip_sample(&pass, PID, true, SYS_read, 2));
	return pass;
}

static void only_samples_that_say_nothing_new_are_skipped(G_GNUC_UNUSED void **state)
{
	g_auto(IdMap) distant;
	syscall_pairing_init_distant(&distant);
	struct pass pass = begin_skipping(&distant);
	assert_false(skip_sample(&pass, OTHER_THREAD, false, SYS_write, 3));
	assert_false(skip_sample(&pass, PID, false, SYS_execve, 3));
	assert_false(skip_sample(&pass, PID, true, SYS_write, 3));
	/* Some other record has come between. */
	assert_false(skip_sample(&pass, PID, false, SYS_write, 4));
	assert_true(skip_sample(&pass, PID, false, SYS_write, 3));
	assert_false(skip_sample(&pass, PID, true, SYS_read, 4));
	assert_true(skip_sample(&pass, PID, true, SYS_write, 4));
	end(&pass);
}

static void a_skipped_entry_may_have_a_distant_exit(G_GNUC_UNUSED void **state)
{
	g_auto(IdMap) distant;
	syscall_pairing_init_distant(&distant);
	struct pass first_pass = begin_skipping(&distant);
	assert_true(skip_sample(&first_pass, PID, false, SYS_write, 3));
	add(&first_pass, PID, true, SYS_write, 3 + SYSCALL_PAIRING_WINDOW);
	end(&first_pass);

	struct pass replay = begin(&distant, false);
	assert_false(add(&replay, PID, false, SYS_read, 1)->call.has_result);
	uint64_t duration;
	assert_true(syscall_record_duration(add(&replay, PID, false, SYS_write, 3), &duration));
	assert_int_equal(duration, SYSCALL_PAIRING_WINDOW);
	end(&replay);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(exits_join_the_entry_of_their_own_thread),
		cmocka_unit_test(an_exit_after_a_loss_joins_nothing),
		cmocka_unit_test(an_exec_by_another_thread_returns_in_the_leader),
		cmocka_unit_test(the_second_pass_knows_a_distant_exit_at_the_entry),
		cmocka_unit_test(only_samples_that_say_nothing_new_are_skipped),
		cmocka_unit_test(a_skipped_entry_may_have_a_distant_exit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
