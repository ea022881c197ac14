#include "base/task_pool.h"

#include "base/crash_stack.h"

#include <pthread.h>

struct worker {
	struct task_pool *pool;
	pthread_t thread;
	unsigned index;
};

/* Plain pthreads rather than GLib's locks, which ThreadSanitizer cannot see. */
struct task_pool {
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_finished;
	GQueue queued;
	bool is_closing;
	unsigned size;
	struct worker workers[];
};

/* Called, and returns, with the lock held. */
static void run_first(struct task_pool *pool, unsigned worker)
{
	struct task *task = g_queue_pop_head_link(&pool->queued)->data;
	pthread_mutex_unlock(&pool->lock);
	task->run(task, worker);
	pthread_mutex_lock(&pool->lock);
	task->is_done = true;
	pthread_cond_signal(&pool->has_finished);
}

static void *work(void *argument)
{
	g_auto(CrashStack) crash_stack;
	crash_stack_init(&crash_stack);
	const struct worker *worker = argument;
	struct task_pool *pool = worker->pool;
	pthread_mutex_lock(&pool->lock);
	while (!pool->is_closing) {
		if (pool->queued.length)
			run_first(pool, worker->index);
		else
			pthread_cond_wait(&pool->has_work, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

struct task_pool *task_pool_create(unsigned size)
{
	struct task_pool *pool = g_malloc0(sizeof(*pool) + size * sizeof(struct worker));
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_work, NULL);
	pthread_cond_init(&pool->has_finished, NULL);
	for (pool->size = 1; pool->size < size; pool->size++) {
		struct worker *worker = &pool->workers[pool->size];
		*worker = (struct worker){ .pool = pool, .index = pool->size };
		if (pthread_create(&worker->thread, NULL, work, worker))
			break;
	}
	return pool;
}

void task_pool_destroy(struct task_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_closing = true;
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 1; i < pool->size; i++)
		pthread_join(pool->workers[i].thread, NULL);
	pthread_cond_destroy(&pool->has_work);
	pthread_cond_destroy(&pool->has_finished);
	pthread_mutex_destroy(&pool->lock);
	g_free(pool);
}

unsigned task_pool_size(const struct task_pool *pool)
{
	return pool->size;
}

void task_pool_submit(struct task_pool *pool, struct task *task)
{
	task->link = (GList){ .data = task };
	task->is_done = false;
	pthread_mutex_lock(&pool->lock);
	g_queue_push_tail_link(&pool->queued, &task->link);
	pthread_cond_signal(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
}

void task_pool_wait(struct task_pool *pool, struct task *task)
{
	pthread_mutex_lock(&pool->lock);
	while (!task->is_done) {
		if (pool->queued.length)
			run_first(pool, 0);
		else
			pthread_cond_wait(&pool->has_finished, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
}
