#include "record/core/signals.h"

#include "record/core/error.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* A relayed signal's value, in place of the sender. */
enum { FROM_KERNEL = -1 };

static const int requests[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };

bool signals_init(struct signals *signals, GError **error)
{
	*signals = (struct signals){ .snapshot_fd = -1 };
	sigset_t taken;
	sigemptyset(&taken);
	sigaddset(&taken, SIGCHLD);
	sigaddset(&taken, SIGCONT);
	/* With these two held, a write fails with an error that can be reported. */
	sigaddset(&taken, SIGPIPE);
	sigaddset(&taken, SIGXFSZ);
	for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
		struct sigaction action;
		if (sigaction(requests[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&taken, requests[i]);
	}
	signals->fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return record_fail(error, "cannot watch for signals: %s", g_strerror(errno));
	signals->wake_fd = signals->fd;
	signals->taken = taken;
	pthread_sigmask(SIG_BLOCK, &taken, &signals->original_mask);
	/* If SIGCHLD were ignored, the kernel would discard the command's exit status. */
	const struct sigaction by_default = { .sa_handler = SIG_DFL };
	sigaction(SIGCHLD, &by_default, &signals->original_child_action);
	return true;
}

bool signals_take_snapshot_requests(struct signals *signals, GError **error)
{
	sigset_t taken;
	sigemptyset(&taken);
	sigaddset(&taken, SIGUSR2);
	signals->snapshot_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	sigaddset(&signals->taken, SIGUSR2);
	signals->wake_fd = signalfd(-1, &signals->taken, SFD_CLOEXEC);
	if (signals->snapshot_fd < 0 || signals->wake_fd < 0)
		return record_fail(error, "cannot watch for SIGUSR2: %s", g_strerror(errno));
	pthread_sigmask(SIG_BLOCK, &taken, NULL);
	return true;
}

bool signals_ask_for_snapshot(const struct signals *signals)
{
	struct signalfd_siginfo info;
	return signals->snapshot_fd >= 0 && read(signals->snapshot_fd, &info, sizeof(info)) > 0;
}

void signals_restore(const struct signals *signals)
{
	sigaction(SIGCHLD, &signals->original_child_action, NULL);
	pthread_sigmask(SIG_SETMASK, &signals->original_mask, NULL);
}

void signals_deinit(struct signals *signals)
{
	struct signals_request request;
	while (signals_next(signals, &request) || signals_ask_for_snapshot(signals))
		continue;
	if (signals->snapshot_fd >= 0)
		close(signals->snapshot_fd);
	if (signals->wake_fd >= 0 && signals->wake_fd != signals->fd)
		close(signals->wake_fd);
	signals_restore(signals);
	close(signals->fd);
}

bool signals_next(const struct signals *signals, struct signals_request *ret)
{
	struct signalfd_siginfo info;
	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		if (number == SIGCHLD || number == SIGCONT || number == SIGPIPE ||
		    number == SIGXFSZ)
			continue;
		pid_t sender = info.ssi_code == SI_KERNEL ? FROM_KERNEL : (pid_t)info.ssi_pid;
		if (info.ssi_code == SI_QUEUE && signals->front && sender == signals->front)
			sender = info.ssi_int;
		*ret = (struct signals_request){
			.number = number,
			.from_keyboard = sender == FROM_KERNEL && number != SIGHUP,
			.sender = sender,
		};
		return true;
	}
	return false;
}

void signals_relay(pid_t tracing_process, const siginfo_t *signal)
{
	pid_t sender = signal->si_code == SI_KERNEL ? FROM_KERNEL : signal->si_pid;
	if (sigqueue(tracing_process, signal->si_signo, (union sigval){ .sival_int = sender }) < 0)
		kill(tracing_process, signal->si_signo);
}

bool signals_front_has_gone(const struct signals *signals)
{
	return signals->front && getppid() != signals->front;
}

void signals_block_for_thread(sigset_t *ret_before)
{
	/* If one of these were blocked, the kernel would kill the process without its handler. */
	static const int faults[] = { SIGBUS, SIGSEGV, SIGILL, SIGFPE, SIGSYS };
	sigset_t set;
	sigfillset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
		sigdelset(&set, faults[i]);
	pthread_sigmask(SIG_SETMASK, &set, ret_before);
}

pid_t signals_front_pid(void)
{
	int number = 0;
	prctl(PR_GET_PDEATHSIG, &number);
	return number == SIGNALS_ORPHAN_SIGNAL ? getppid() : getpid();
}
