#include "record/core/job_control.h"

#include "base/proc_task.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

/* In microseconds. */
enum {
	/* How long the job's other processes get to take the signal, if they never fall idle. */
	SETTLING_TIME = 250000,
	/* A command that has not stopped by then has chosen to run on. */
	PATIENCE = 2000000,
};

static const int stop_signals[] = { SIGTSTP, SIGTTIN, SIGTTOU };

void job_control_init(struct job_control *control)
{
	*control = (struct job_control){ 0 };
	sigset_t blocked;
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	sigemptyset(&control->held);
	for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
		struct sigaction action;
		if (!sigismember(&blocked, stop_signals[i]) &&
		    sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&control->held, stop_signals[i]);
	}
	pthread_sigmask(SIG_BLOCK, &control->held, NULL);
}

void job_control_deinit(struct job_control *control)
{
	job_control_discard(control);
	pthread_sigmask(SIG_UNBLOCK, &control->held, NULL);
}

bool job_control_discard(struct job_control *control)
{
	bool had_any = false;
	while (sigtimedwait(&control->held, NULL, &(struct timespec){ 0 }) > 0)
		had_any = true;
	control->due_since = 0;
	return had_any;
}

void job_control_stop_as(int number)
{
	struct sigaction action;
	if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
		number = SIGSTOP;
	sigset_t set;
	sigset_t before;
	sigemptyset(&set);
	sigaddset(&set, number);
	raise(number);
	pthread_sigmask(SIG_UNBLOCK, &set, &before);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Then a shell waits for ptflow, and will continue the whole group. */
static bool is_job(void)
{
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (terminal < 0)
		return false;
	close(terminal);
	pid_t front = signals_front_pid();
	pid_t parent = (pid_t)proc_status_number(front, "PPid", 0, 0);
	return parent && getsid(parent) == getsid(front) && getpgid(parent) != getpgid(front);
}

static bool is_pending(const struct job_control *control)
{
	sigset_t pending;
	sigpending(&pending);
	for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
		if (sigismember(&pending, stop_signals[i]) &&
		    sigismember(&control->held, stop_signals[i]))
			return true;
	}
	return false;
}

static void take_pending_stop(const struct job_control *control)
{
	pthread_sigmask(SIG_UNBLOCK, &control->held, NULL);
	pthread_sigmask(SIG_BLOCK, &control->held, NULL);
}

static void stop_with(struct job_control *control, const struct command *command, int number,
		      const struct witness *witness)
{
	witness_watch(witness, command->pid);
	if (is_job()) {
		job_control_discard(control);
		job_control_stop_as(number);
	} else {
		take_pending_stop(control);
	}
	witness_watch(witness, 0);
}

void job_control_follow(struct job_control *control, const struct command *command,
			const struct witness *witness)
{
	if (sigisemptyset(&control->held))
		return;
	/* It has answered Ctrl-Z by ending. A later one is for its descendants. */
	if (command->ended && !control->has_seen_end)
		job_control_discard(control);
	control->has_seen_end = command->ended;

	struct command_stop stop = command_find_stop(command);
	if (!is_pending(control) && !(stop.signal && stop.is_whole && is_job())) {
		control->due_since = 0;
		return;
	}
	int64_t now = g_get_monotonic_time();
	if (!control->due_since)
		control->due_since = now;
	int64_t waited = now - control->due_since;
	if (!stop.signal && !command->ended) {
		if (waited > PATIENCE)
			job_control_discard(control);
	} else if (!stop.is_busy || waited > SETTLING_TIME) {
		if (command->ended)
			take_pending_stop(control);
		else
			stop_with(control, command, stop.signal, witness);
		control->due_since = 0;
	}
}
