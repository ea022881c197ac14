#include "base/task_pool.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { TASKS = 500 };

struct counted {
	struct task task;
	unsigned runs, worker;
};

static void count(struct task *task, unsigned worker)
{
	struct counted *counted = (struct counted *)task;
	counted->runs++;
	counted->worker = worker;
}

static void every_task_runs_once_at_any_size(G_GNUC_UNUSED void **state)
{
	for (unsigned size = 1; size <= 4; size++) {
		g_autoptr(TaskPool) pool = task_pool_create(size);
		struct counted tasks[TASKS] = { 0 };
		for (size_t i = 0; i < TASKS; i++) {
			tasks[i].task.run = count;
			task_pool_submit(pool, &tasks[i].task);
		}
		for (size_t i = TASKS; i--;) {
			task_pool_wait(pool, &tasks[i].task);
			assert_int_equal(tasks[i].runs, 1);
			assert_in_range(tasks[i].worker, 0, size - 1);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_task_runs_once_at_any_size) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
