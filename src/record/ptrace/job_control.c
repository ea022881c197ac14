#include "record/ptrace/job_control.h"

#include "record/core/signals.h"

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
	job_control_release(control);
}

void job_control_release(const struct job_control *control)
{
	pthread_sigmask(SIG_UNBLOCK, &control->held, NULL);
}

bool job_control_discard(struct job_control *control)
{
	bool had_any = false;
	while (sigtimedwait(&control->held, NULL, &(struct timespec){ 0 }) > 0)
		had_any = true;
	control->pending_since = 0;
	return had_any;
}

void job_control_note_signal(struct job_control *control, pid_t command, const siginfo_t *signal)
{
	int number = signal->si_signo;
	if (number == SIGCONT)
		control->own_stop = 0;
	else if ((number == SIGSTOP || sigismember(&control->held, number)) &&
		 signal->si_code <= SI_USER && signal->si_pid == command)
		control->own_stop = number;
}

/* Then a shell waits for ptflow, and will continue the whole group. */
static bool is_foreground_job(void)
{
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (terminal < 0)
		return false;
	pid_t front = signals_front_pid();
	bool is_foreground = tcgetpgrp(terminal) == front && getsid(0) != front;
	close(terminal);
	return is_foreground;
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

void job_control_follow(struct job_control *control, bool command_has_stopped, bool is_idle)
{
	if (command_has_stopped && control->own_stop) {
		if (!is_pending(control) && is_foreground_job())
			kill(getpid(), control->own_stop);
		control->own_stop = 0;
	}
	if (!is_pending(control)) {
		control->pending_since = 0;
		return;
	}
	int64_t now = g_get_monotonic_time();
	if (!control->pending_since)
		control->pending_since = now;
	int64_t waited = now - control->pending_since;
	if (command_has_stopped && (is_idle || waited > SETTLING_TIME)) {
		pthread_sigmask(SIG_UNBLOCK, &control->held, NULL);
		pthread_sigmask(SIG_BLOCK, &control->held, NULL);
		control->pending_since = 0;
	} else if (!command_has_stopped && waited > PATIENCE) {
		job_control_discard(control);
	}
}
