#include "record/ptrace/waiter.h"

#include "base/clock.h"
#include "record/core/error.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND UINT64_C(1000000000)

enum {
	/* The alarm repeats, since one that comes just before waitpid would be missed. */
	ALARM_REPEAT_NS = 2000000,
	MANY_THREADS = 16,
};

struct waiter {
	timer_t timer;
	struct sigaction original_action;
	bool alarm_was_blocked;
	uint64_t deadline;
	pid_t thread;
	atomic_bool is_woken, is_waiting;
	/* Of struct wait_report: the current pass, of which `served` are done. */
	GArray *pass;
	unsigned served;
};

static void interrupt_wait(G_GNUC_UNUSED int number)
{
}

/* Returns whether it was blocked before. */
static bool mask_alarm(int how)
{
	sigset_t set;
	sigset_t before;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	pthread_sigmask(how, &set, &before);
	return sigismember(&before, SIGRTMIN);
}

struct waiter *waiter_create(GError **error)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };
	event._sigev_un._tid = gettid();
	timer_t timer;
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0) {
		record_fail(error, "cannot create a timer: %s; raise `ulimit -i`",
			    g_strerror(errno));
		return NULL;
	}
	struct waiter *waiter = g_new0(struct waiter, 1);
	waiter->timer = timer;
	waiter->thread = gettid();
	waiter->pass = g_array_new(false, false, sizeof(struct wait_report));
	const struct sigaction action = { .sa_handler = interrupt_wait };
	sigaction(SIGRTMIN, &action, &waiter->original_action);
	waiter->alarm_was_blocked = mask_alarm(SIG_UNBLOCK);
	return waiter;
}

void waiter_destroy(struct waiter *waiter)
{
	if (!waiter)
		return;
	timer_delete(waiter->timer);
	if (waiter->alarm_was_blocked)
		mask_alarm(SIG_BLOCK);
	sigaction(SIGRTMIN, &waiter->original_action, NULL);
	g_array_unref(waiter->pass);
	g_free(waiter);
}

void waiter_set_deadline(struct waiter *waiter, uint64_t deadline)
{
	const struct itimerspec setting = {
		.it_value = { (time_t)(deadline / NS_PER_SECOND),
			      (long)(deadline % NS_PER_SECOND) },
		.it_interval = { 0, ALARM_REPEAT_NS },
	};
	waiter->deadline = deadline;
	timer_settime(waiter->timer, TIMER_ABSTIME, &setting, NULL);
}

bool waiter_wake(struct waiter *waiter, bool is_new)
{
	if (is_new)
		waiter->is_woken = true;
	return waiter->is_woken && waiter->is_waiting &&
	       tgkill(getpid(), waiter->thread, SIGRTMIN) == 0;
}

void waiter_put_back(struct waiter *waiter, struct wait_report report)
{
	g_array_append_val(waiter->pass, report);
}

/* Returns as waitpid does. */
static pid_t gather(struct waiter *waiter, pid_t which, int flags)
{
	struct wait_report report = { 0 };
	report.tid = waitpid(which, &report.status, __WALL | flags);
	if (report.tid > 0)
		g_array_append_val(waiter->pass, report);
	return report.tid;
}

/* False if there is nobody to wait for. The pass may stay empty. */
static bool start_pass(struct waiter *waiter, unsigned thread_count)
{
	for (unsigned i = 0; thread_count >= MANY_THREADS && i < waiter->served; i++)
		gather(waiter, g_array_index(waiter->pass, struct wait_report, i).tid, WNOHANG);
	g_array_remove_range(waiter->pass, 0, waiter->served);
	waiter->served = 0;

	if (!waiter->pass->len) {
		waiter->is_waiting = true;
		pid_t found = gather(waiter, -1, waiter->is_woken ? WNOHANG : 0);
		waiter->is_waiting = false;
		if (found <= 0)
			return !found || errno != ECHILD;
	}
	while (waiter->pass->len < thread_count && gather(waiter, -1, WNOHANG) > 0)
		continue;
	return true;
}

enum waiter_outcome waiter_next(struct waiter *waiter, unsigned thread_count,
				struct wait_report *ret)
{
	/* A pass is always finished, since a signal that it holds would be lost with ptflow. */
	while (waiter->served == waiter->pass->len) {
		if (clock_now() >= waiter->deadline)
			return WAITER_TIMEOUT;
		if (!start_pass(waiter, thread_count))
			return WAITER_NOBODY_LEFT;
		/* Not before a look at the stops, or a stream of wake-ups would starve them. */
		if (atomic_exchange(&waiter->is_woken, false))
			waiter->deadline = 0;
	}
	*ret = g_array_index(waiter->pass, struct wait_report, waiter->served++);
	return WAITER_REPORT;
}

bool waiter_holds(const struct waiter *waiter, pid_t tid)
{
	for (unsigned i = waiter->served; i < waiter->pass->len; i++) {
		if (g_array_index(waiter->pass, struct wait_report, i).tid == tid)
			return true;
	}
	return false;
}
