#include "cli/capture.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static bool set_engine(void *target, const char *value, GError **error)
{
	return record_engine_parse(value, &((struct record_options *)target)->engine, error);
}

const struct flag capture_flags[] = {
	{ "engine", 0, "NAME", "auto (the default), pt or syscalls", set_engine },
	{ "event", 'e', "EVENT", "configure Intel PT as perf does: intel_pt/TERMS/u", flag_set_text,
	  offsetof(struct record_options, pt_event) },
	{ "mmap-pages", 'm', "N[,N]", "sizes of the data and trace rings, in pages or as 4M",
	  flag_set_text, offsetof(struct record_options, ring_sizes) },
	{ 0 },
};

static void say_line(const char *line, G_GNUC_UNUSED void *context)
{
	say("%s", line);
}

static int status_of_error(const GError *error)
{
	if (g_error_matches(error, RECORD_ERROR, RECORD_ERROR_USAGE))
		return EXIT_USAGE;
	if (g_error_matches(error, RECORD_ERROR, RECORD_ERROR_COMMAND_NOT_FOUND))
		return EXIT_NOT_FOUND;
	if (g_error_matches(error, RECORD_ERROR, RECORD_ERROR_COMMAND_NOT_EXECUTABLE))
		return EXIT_NOT_EXECUTABLE;
	return EXIT_FAILED;
}

int capture_run(struct record_options *options, const struct invocation *invocation,
		struct record_result *ret)
{
	options->argv = invocation->all;
	options->message = say_line;
	g_autoptr(GError) error = NULL;
	if (record_run(options, ret, &error))
		return 0;
	say("%s", error->message);
	return status_of_error(error);
}

static int die_of(int number)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	/* A core of ours would only be mistaken for the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return 128 + number;
}

int capture_end_like_command(const struct record_result *result)
{
	if (!result->command_ended)
		return result->stop_signal ? die_of(result->stop_signal) : 0;
	if (WIFSIGNALED(result->wait_status))
		return die_of(WTERMSIG(result->wait_status));
	return WEXITSTATUS(result->wait_status);
}
