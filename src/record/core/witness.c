#include "record/core/witness.h"

#include "base/proc_task.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROCESS_NAME "flow-witness"

enum { CHANNEL = 0, WATCH_MS = 200, ANSWER_MS = 1000, STACK_SIZE = 256 << 10 };

/* With a signal and its sender, a question. With the number 0, `pid` is what to watch. */
struct message {
	int number;
	pid_t pid;
};

static bool take_signal(int number, pid_t sender)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	siginfo_t signal;
	return sigtimedwait(&set, &signal, &(struct timespec){ 0 }) == number &&
	       signal.si_pid == MAX(sender, 0);
}

static void answer(int channel, bool yes)
{
	send(channel, &yes, sizeof(yes), MSG_NOSIGNAL);
}

static void *serve(G_GNUC_UNUSED void *unused)
{
	pid_t front = getppid();
	pid_t watched = 0;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	answer(CHANNEL, true);
	for (;;) {
		struct message message;
		if (!poll(&(struct pollfd){ CHANNEL, POLLIN, 0 }, 1, watched ? WATCH_MS : -1)) {
			if (!proc_stays_stopped(watched) && getppid() == front)
				kill(front, SIGCONT);
		} else if (recv(CHANNEL, &message, sizeof(message), 0) != sizeof(message)) {
			_exit(0);
		} else if (message.number) {
			answer(CHANNEL, take_signal(message.number, message.pid));
		} else {
			watched = message.pid;
		}
	}
}

G_GNUC_NORETURN static void become_witness(int channel)
{
	dup2(channel, CHANNEL);
	closefrom(CHANNEL + 1);
	prctl(PR_SET_NAME, PROCESS_NAME);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_t thread;
	/*
	 * Without a main thread it has no command line or program in /proc. So pidof and `pkill -f`
	 * do not take it for ptflow, which would make their signal look like the group's.
	 */
	if (pthread_create(&thread, &attributes, serve, NULL) == 0)
		syscall(SYS_exit, 0);
	_exit(1);
}

static bool await_answer(int channel)
{
	bool yes = false;
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, ANSWER_MS)) > 0 &&
	       recv(channel, &yes, sizeof(yes), 0) > 0 && yes;
}

void witness_init(struct witness *witness)
{
	*witness = (struct witness){ 0 };
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return;
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	if (pid == 0)
		become_witness(ends[1]);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return;
	}
	*witness = (struct witness){ pid, ends[0] };
	await_answer(witness->channel);
}

void witness_deinit(struct witness *witness)
{
	if (!witness->pid)
		return;
	/* If it was killed, a tracer may have collected it, and its id is no longer ours. */
	if (waitpid(witness->pid, NULL, WNOHANG) == 0) {
		kill(witness->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
	}
	close(witness->channel);
	witness->pid = 0;
}

static bool tell(const struct witness *witness, struct message message)
{
	return witness->pid &&
	       send(witness->channel, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool witness_has_had(const struct witness *witness, int number, pid_t sender)
{
	bool late_answer = false;
	while (witness->pid &&
	       recv(witness->channel, &late_answer, sizeof(late_answer), MSG_DONTWAIT) > 0)
		continue;
	return tell(witness, (struct message){ number, sender }) && await_answer(witness->channel);
}

void witness_watch(const struct witness *witness, pid_t command)
{
	tell(witness, (struct message){ 0, command });
}
