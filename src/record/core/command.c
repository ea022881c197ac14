#include "record/core/command.h"

#include "base/proc_task.h"
#include "record/core/account.h"
#include "record/core/error.h"

#include <errno.h>
#include <linux/filter.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the child says if it does not get through its exec. */
struct failure {
	enum { FAILED_FILTER, FAILED_ACCOUNT, FAILED_EXEC } step;
	int cause;
};

/* no_new_privs is set only if the kernel insists. */
static bool install_filter(const struct sock_fprog *filter)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, COMMAND_FILTER_FLAGS, filter) == 0 ||
	       (errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, COMMAND_FILTER_FLAGS, filter) == 0);
}

static struct failure start(const struct record_options *options, const struct sock_fprog *filter)
{
	if (filter->len && !install_filter(filter))
		return (struct failure){ FAILED_FILTER, errno };
	if (options->account && !account_become(options->account))
		return (struct failure){ FAILED_ACCOUNT, errno };
	char *const *argv = options->command;
	char *const *environment = options->environment ?: environ;
	/* Otherwise the trace begins with a failed exec for each folder in PATH. */
	bool is_in_path = !strchr(argv[0], '/') && g_getenv("PATH");
	g_autofree char *found = is_in_path ? g_find_program_in_path(argv[0]) : NULL;
	if (found)
		execve(found, argv, environment);
	execvpe(argv[0], argv, environment);
	return (struct failure){ FAILED_EXEC, errno };
}

static bool receive(int channel, void *ret, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
			TEMP_FAILURE_RETRY(recv(channel, (char *)ret + done, size - done, 0));
		if (count <= 0)
			return false;
		done += (size_t)count;
	}
	return true;
}

/* The go-ahead is the length of the filter, and then its instructions. */
G_GNUC_NORETURN static void run_child(int channel, const struct record_options *options,
				      const struct signals *signals)
{
	struct sock_filter code[BPF_MAXINSNS];
	struct sock_fprog filter = { 0, code };
	if (receive(channel, &filter.len, sizeof(filter.len)) && filter.len <= BPF_MAXINSNS &&
	    receive(channel, code, filter.len * sizeof(*code))) {
		signals_restore(signals);
		struct failure failure = start(options, &filter);
		send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(127);
}

static bool fail_to_fork(const char *name, int cause, GError **error)
{
	return record_fail(error, "cannot start a process for %s: %s", name, g_strerror(cause));
}

bool command_init(struct command *command, const struct record_options *options,
		  const struct signals *signals, GError **error)
{
	char *const *argv = options->command;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_to_fork(argv[0], errno, error);
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		run_child(ends[1], options, signals);
	}
	int cause = errno;
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return fail_to_fork(argv[0], cause, error);
	}
	*command = (struct command){ .name = argv[0], .pid = pid, .channel = ends[0] };
	return true;
}

void command_deinit(struct command *command)
{
	g_clear_pointer(&command->filter, g_array_unref);
	if (command->channel < 0)
		return;
	close(command->channel);
	command->channel = -1;
	TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
}

static bool fail_to_exec(const char *name, int cause, GError **error)
{
	g_autofree char *found = cause == ENOENT ? g_find_program_in_path(name) : NULL;
	if (found)
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_COMMAND_NOT_FOUND,
			    "cannot run %s: its interpreter is missing", name);
	else if (cause == ENOENT && !strchr(name, '/'))
		g_set_error(error, RECORD_ERROR, RECORD_ERROR_COMMAND_NOT_FOUND,
			    "%s: command not found", name);
	else
		g_set_error(error, RECORD_ERROR,
			    cause == ENOENT ? RECORD_ERROR_COMMAND_NOT_FOUND
					    : RECORD_ERROR_COMMAND_NOT_EXECUTABLE,
			    "cannot run %s: %s", name, g_strerror(cause));
	return false;
}

static bool fail_to_start(const char *name, struct failure failure, GError **error)
{
	if (failure.step == FAILED_FILTER)
		return record_fail(error,
				   "cannot give %s a seccomp filter: %s; use --seccomp-bpf=never",
				   name, g_strerror(failure.cause));
	if (failure.step == FAILED_ACCOUNT)
		return record_fail(error,
				   "cannot run %s as that user: %s; -u needs CAP_SETUID and "
				   "CAP_SETGID, and ids that exist in this user namespace",
				   name, g_strerror(failure.cause));
	return fail_to_exec(name, failure.cause, error);
}

bool command_release(struct command *command, GError **error)
{
	unsigned short length = command->filter ? (unsigned short)command->filter->len : 0;
	struct iovec parts[] = { { &length, sizeof(length) },
				 { length ? command->filter->data : NULL,
				   length * sizeof(struct sock_filter) } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts) };
	command->is_released = sendmsg(command->channel, &message, MSG_NOSIGNAL) ==
			       (ssize_t)(parts[0].iov_len + parts[1].iov_len);
	return command->is_released || fail_to_fork(command->name, errno, error);
}

bool command_start(struct command *command, GError **error)
{
	if (!command->is_released && !command_release(command, error))
		return false;
	struct failure failure;
	if (TEMP_FAILURE_RETRY(recv(command->channel, &failure, sizeof(failure), MSG_WAITALL)) > 0)
		return fail_to_start(command->name, failure, error);
	close(command->channel);
	command->channel = -1;
	return true;
}

bool command_has_ended(struct command *command)
{
	if (!command->ended && !command->is_watched)
		command->ended = waitpid(command->pid, &command->wait_status, WNOHANG) > 0;
	return command->ended;
}

struct command_stop command_find_stop(const struct command *command)
{
	if (command->is_watched) {
		struct command_stop stop = command->stop;
		/* The tracer hears of SIGCONT only in its next round. */
		if (command->ended || (stop.signal && !proc_stays_stopped(command->pid)))
			stop.signal = 0;
		return stop;
	}
	siginfo_t report = { 0 };
	if (!command->ended)
		waitid(P_PID, (id_t)command->pid, &report, WSTOPPED | WNOHANG | WNOWAIT);
	return (struct command_stop){ report.si_pid ? report.si_status : 0, .is_whole = true };
}
