#include "record/signals.h"

#include "record/record.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const int requests[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };

bool signals_init(struct signals *signals, GError **error)
{
	signals->snapshot_fd = -1;
	sigset_t taken;
	sigemptyset(&taken);
	sigaddset(&taken, SIGCHLD);
	/* With these two held, a write fails with an error that can be reported. */
	sigaddset(&taken, SIGPIPE);
	sigaddset(&taken, SIGXFSZ);
	for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
		struct sigaction action;
		if (sigaction(requests[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&taken, requests[i]);
	}
	signals->fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0) {
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_FAILED,
			    "cannot watch for signals: %s", g_strerror(errno));
		return false;
	}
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
	if (signals->snapshot_fd < 0) {
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_FAILED,
			    "cannot watch for SIGUSR2: %s", g_strerror(errno));
		return false;
	}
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
	signals_restore(signals);
	close(signals->fd);
}

bool signals_next(const struct signals *signals, struct signals_request *ret)
{
	struct signalfd_siginfo info;
	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ)
			continue;
		*ret = (struct signals_request){
			.number = number,
			.from_keyboard = info.ssi_code == SI_KERNEL && number != SIGHUP,
			.sender = (pid_t)info.ssi_pid,
		};
		return true;
	}
	return false;
}
