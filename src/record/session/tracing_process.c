#include "record/session/tracing_process.h"

#include "record/core/error.h"
#include "record/core/inherited_files.h"
#include "record/core/job_control.h"
#include "record/core/messages.h"
#include "record/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Without "ptflow" in it, so that `pkill -9 ptflow` ends the recording cleanly too. */
#define PROCESS_NAME "flow-tracer"

enum { MESSAGE_SIZE = 16 << 10, KEEP_ROUND_MS = 500 };

/* In memory that both processes share. */
struct outcome {
	bool is_complete, ok;
	/* All else is final, though the child does not exit. */
	atomic_bool stays;
	struct record_result result;
	enum record_error code;
	/* Of an obstacle, the message is its cause alone. */
	char message[MESSAGE_SIZE], remedy[MESSAGE_SIZE];
};

void tracing_process_leave_job(void)
{
	if (signals_front_pid() == getpid())
		return;
	/* It is now in the background, but writes to the terminal for a job that may not be. */
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, PROCESS_NAME);
}

static void store_error(struct outcome *outcome, const GError *error)
{
	outcome->code = error->domain == RECORD_ERROR ? (enum record_error)error->code
						      : RECORD_ERROR_FAILED;
	g_autofree char *cause = obstacle_is(error) ? obstacle_cause(error) : NULL;
	g_strlcpy(outcome->message, cause ?: error->message, sizeof(outcome->message));
	if (cause && obstacle_remedy(error))
		g_strlcpy(outcome->remedy, obstacle_remedy(error), sizeof(outcome->remedy));
}

/* So that nobody waits for the end of a pipe, or cannot unmount a file system, because of us. */
static void drop_files(void)
{
	closefrom(0);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		open("/dev/null", O_RDWR);
	G_GNUC_UNUSED int ignored = chdir("/");
}

static void stay_as_keeper(struct tracer *keeper, const struct signals *signals,
			   const struct record_options *options, struct outcome *outcome)
{
	/* Its end or its stop would be the program's too. The tracer's waits end by SIGRTMIN. */
	sigset_t set;
	sigfillset(&set);
	sigdelset(&set, SIGRTMIN);
	pthread_sigmask(SIG_SETMASK, &set, NULL);
	messages_say(&(struct messages){ .options = options },
		     PROCESS_NAME " (pid %d) stays until the program and its descendants end, "
				  "since their seccomp filter needs it; killing it kills them",
		     (int)getpid());
	drop_files();
	outcome->stays = true;
	if (!signals_front_has_gone(signals))
		kill(signals->front, SIGCHLD);
	while (tracer_has_threads(keeper))
		tracer_run(keeper, KEEP_ROUND_MS, tracer_let_run, NULL);
}

static void run_work(tracing_process_work *work, void *context, struct outcome *outcome)
{
	prctl(PR_SET_PDEATHSIG, SIGNALS_ORPHAN_SIGNAL);
	GError *error = NULL;
	outcome->ok = work(context, &outcome->result, &error);
	if (error)
		store_error(outcome, error);
	g_clear_error(&error);
	outcome->is_complete = true;
}

/* Returns the child's last status, or 0 if it stays. All of `awaited` are blocked. */
static int stand_in(pid_t child, const struct outcome *outcome, const sigset_t *awaited,
		    const sigset_t *stops)
{
	while (!outcome->stays) {
		int status = 0;
		pid_t changed = waitpid(child, &status, WNOHANG | WUNTRACED);
		if (changed && !WIFSTOPPED(status))
			return status;
		if (changed) {
			job_control_stop_as(WSTOPSIG(status));
			kill(child, SIGCONT);
		}
		siginfo_t signal;
		int number = sigwaitinfo(awaited, &signal);
		if (number < 0 || number == SIGCHLD)
			continue;
		if (sigismember(stops, number)) {
			/* The child keeps SIGTTOU blocked. */
			kill(child, number == SIGTTOU ? SIGTTIN : number);
		} else {
			signals_relay(child, &signal);
		}
	}
	return 0;
}

static int await_child(pid_t child, const struct outcome *outcome, const struct signals *signals)
{
	struct job_control control;
	job_control_init(&control);
	sigset_t awaited;
	sigorset(&awaited, &signals->taken, &control.held);
	int status = stand_in(child, outcome, &awaited, &control.held);
	job_control_deinit(&control);
	return status;
}

static bool take_outcome(const struct outcome *outcome, int status, struct record_result *ret,
			 GError **error)
{
	if (!outcome->is_complete)
		return record_fail(
			error,
			"the tracing process ended early (%s); a recording holds what was "
			"written until then",
			WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
	*ret = outcome->result;
	if (*outcome->remedy)
		return obstacle_set(error, outcome->remedy, "%s", outcome->message);
	if (!outcome->ok)
		g_set_error_literal(error, RECORD_ERROR, (int)outcome->code, outcome->message);
	return outcome->ok;
}

static bool fail_to_fork(GError **error)
{
	return record_fail(
		error,
		"cannot start a process to trace from: %s; check `ulimit -u` and free memory",
		g_strerror(errno));
}

bool tracing_process_run(struct signals *signals, const struct record_options *options,
			 struct command *command, tracing_process_work *work, void *context,
			 struct record_result *ret, GError **error)
{
	struct outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (outcome == MAP_FAILED)
		return fail_to_fork(error);
	outcome->result = *ret;
	fflush(NULL);
	pid_t front = getpid();
	pid_t child = fork();
	if (child == 0) {
		signals->front = front;
		run_work(work, context, outcome);
		if (command->keeper && tracer_has_threads(command->keeper))
			stay_as_keeper(command->keeper, signals, options, outcome);
		tracer_destroy(g_steal_pointer(&command->keeper));
		exit(0);
	}
	if (child > 0) {
		g_autoptr(GArray) files = inherited_files_list(options);
		inherited_files_release(files);
	}
	if (child > 0 && options->forked)
		options->forked(options->context);
	bool ok = child < 0
			  ? fail_to_fork(error)
			  : take_outcome(outcome, await_child(child, outcome, signals), ret, error);
	munmap(outcome, sizeof(*outcome));
	return ok;
}
