#include "cli/trial.h"

#include "cli/capture.h"
#include "cli/self_test.h"
#include "record/session/engine_list.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 30, REPORT_LIMIT = 32 << 10 };

/* A finding on its way from the child, in one datagram. */
#define REPORT_TYPE "(bs^ay^ay^aay)"
#define REPORT_WIRE_TYPE "(bsayayaay)"

/* A process that runs the self-test once `gate` is shut down. */
struct bystander {
	pid_t pid;
	int gate;
};

void finding_deinit(struct finding *finding)
{
	g_free(finding->cause);
	g_free(finding->remedy);
	g_strfreev(finding->notes);
}

G_GNUC_PRINTF(3, 4)
static void fail(struct finding *finding, const char *remedy, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	*finding = (struct finding){ .cause = g_strdup_vprintf(format, arguments),
				     .remedy = g_strdup(remedy),
				     .notes = g_new0(char *, 1) };
	va_end(arguments);
}

/* The child leaves no core file, and does not outlive us. `ret` is each side's end of a socket. */
static pid_t fork_connected(int *ret)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	pid_t pid = fork();
	close(ends[pid != 0]);
	*ret = ends[pid == 0];
	if (pid < 0)
		close(*ret);
	if (pid == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	return pid;
}

static int end_child(pid_t pid, int channel)
{
	int status = 0;
	close(channel);
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

static bool start_bystander(struct bystander *ret, bool is_stranger, GError **error)
{
	ret->pid = fork_connected(&ret->gate);
	if (ret->pid == 0) {
		char nothing;
		/* For Yama: the step engine traces from a sibling of this process. */
		if (!is_stranger)
			prctl(PR_SET_PTRACER, getppid());
		TEMP_FAILURE_RETRY(recv(ret->gate, &nothing, 1, 0));
		self_test_run();
	}
	if (ret->pid < 0)
		record_fail(error, "cannot start a process: %s", g_strerror(errno));
	return ret->pid > 0;
}

static void open_gate(void *context)
{
	const struct bystander *bystander = context;
	shutdown(bystander->gate, SHUT_WR);
}

static bool record_self_test(const struct doctor_trial *trial, struct bystander *bystander, int fd,
			     struct record_result *ret, GError **error)
{
	char *command[] = { "/proc/self/exe", "doctor", SELF_TEST_FLAG, NULL };
	g_auto(RecordOptions) options = capture_defaults();
	options.engine = trial->engine;
	options.bpf = trial->how.bpf;
	options.output_fd = fd;
	if (trial->how.target != TRIAL_COMMAND) {
		options.targets.pids = g_array_new(false, false, sizeof(pid_t));
		g_array_append_val(options.targets.pids, bystander->pid);
		options.started = open_gate;
		options.context = bystander;
	} else {
		options.command = command;
	}
	bool ok = record_run(&options, ret, error);
	if (trial->how.target == TRIAL_CHILD) {
		open_gate(bystander);
		TEMP_FAILURE_RETRY(waitpid(bystander->pid, NULL, 0));
	}
	return ok;
}

static bool record_and_check(const struct doctor_trial *trial, struct bystander *bystander,
			     struct record_result *result, GPtrArray *notes, GError **error)
{
	int fd = memfd_create("ptflow-doctor", MFD_CLOEXEC);
	if (fd < 0)
		fd = perfdata_create_temporary(error);
	if (fd < 0 ||
	    (trial->how.target == TRIAL_CHILD && !start_bystander(bystander, false, error)) ||
	    !record_self_test(trial, bystander, fd, result, error))
		return false;
	g_autoptr(PerfdataFile) file = perfdata_file_open_fd(fd, "the recording", error);
	return file && self_test_check(file, result->engine->traits.sees_every_call, notes, error);
}

G_GNUC_NORETURN static void run_recorder(const struct doctor_trial *trial,
					 struct bystander *bystander, int channel)
{
	struct record_result result = { 0 };
	GPtrArray *notes = g_ptr_array_new();
	GError *error = NULL;
	char *cause = "";
	char *remedy = NULL;
	bool works = record_and_check(trial, bystander, &result, notes, &error);
	if (!works)
		doctor_explain(trial, error, &cause, &remedy);
	g_ptr_array_add(notes, NULL);
	GVariant *report =
		g_variant_new(REPORT_TYPE, works, result.engine ? result.engine->name : "auto",
			      cause, remedy ? remedy : "", notes->pdata);
	send(channel, g_variant_get_data(report), g_variant_get_size(report), MSG_NOSIGNAL);
	_exit(0);
}

static bool receive_report(int channel, struct finding *ret)
{
	g_autofree void *bytes = g_malloc(REPORT_LIMIT);
	ssize_t size = recv(channel, bytes, REPORT_LIMIT, MSG_DONTWAIT);
	if (size <= 0)
		return false;
	g_autoptr(GVariant) report = g_variant_ref_sink(g_variant_new_from_data(
		G_VARIANT_TYPE(REPORT_WIRE_TYPE), bytes, (size_t)size, false, NULL, NULL));
	gboolean works = false;
	g_autofree char *engine = NULL;
	g_variant_get(report, REPORT_TYPE, &works, &engine, &ret->cause, &ret->remedy, &ret->notes);
	ret->works = works;
	return engine_find(engine, &ret->engine, NULL);
}

static void explain_death(int status, struct finding *ret)
{
	if (!WIFSIGNALED(status))
		fail(ret, "", "the recorder exited with status %d", WEXITSTATUS(status));
	else if (WTERMSIG(status) == SIGSYS)
		fail(ret, "in a container: docker run --security-opt seccomp=unconfined",
		     "a seccomp filter kills the recorder");
	else
		fail(ret, "", "the recorder died: %s", g_strsignal(WTERMSIG(status)));
}

static void supervise(const struct doctor_trial *trial, struct bystander *bystander,
		      struct finding *ret)
{
	int channel = -1;
	pid_t pid = fork_connected(&channel);
	if (pid == 0)
		run_recorder(trial, bystander, channel);
	if (pid < 0) {
		fail(ret, "", "cannot start a process: %s", g_strerror(errno));
		return;
	}
	struct pollfd wish = { channel, POLLIN, 0 };
	bool is_late = TEMP_FAILURE_RETRY(poll(&wish, 1, TIMEOUT_SECONDS * 1000)) == 0;
	bool has_report = receive_report(channel, ret);
	int status = end_child(pid, channel);
	if (has_report)
		return;
	if (is_late)
		fail(ret, "", "the recorder did not finish in %d seconds", TIMEOUT_SECONDS);
	else
		explain_death(status, ret);
}

void trial_run(const struct doctor_trial *trial, struct finding *ret)
{
	struct bystander bystander = { .gate = -1 };
	bool needs_stranger = trial->how.target == TRIAL_STRANGER;
	g_autoptr(GError) error = NULL;
	if (needs_stranger && !start_bystander(&bystander, true, &error)) {
		fail(ret, "", "%s", error->message);
		return;
	}
	supervise(trial, &bystander, ret);
	if (needs_stranger)
		end_child(bystander.pid, bystander.gate);
}
