/*
 * Threads that run tasks in the order given. The thread that owns the pool is worker 0: it
 * submits all tasks, and runs queued ones itself whenever it would otherwise wait.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Embedded in whatever the task works on. */
struct task {
	/* `worker` is below task_pool_size(), and runs one task at a time. */
	void (*run)(struct task *task, unsigned worker);
	GList link;
	bool is_done;
};

struct task_pool;

/* `size` counts the calling thread. Fewer are used if the system gives no more. */
struct task_pool *task_pool_create(unsigned size);
/* Every task must have been waited for. */
void task_pool_destroy(struct task_pool *pool);

typedef struct task_pool TaskPool;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskPool, task_pool_destroy)

unsigned task_pool_size(const struct task_pool *pool);
void task_pool_submit(struct task_pool *pool, struct task *task);
void task_pool_wait(struct task_pool *pool, struct task *task);
