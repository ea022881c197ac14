/* `ptflow COMMAND`: records into a file without a name, and prints that. */
#include "cli/capture.h"
#include "cli/filter_flags.h"
#include "cli/habits.h"
#include "cli/live.h"
#include "cli/report.h"
#include "flow/descriptors.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct usage usage = {
	.command = "ptflow",
	.synopsis =
		"Usage: ptflow [OPTIONS] [--] COMMAND...\n"
		"       ptflow [OPTIONS] -p PID\n"
		"       ptflow SUBCOMMAND [OPTIONS] ...\n"
		"\n"
		"Prints what COMMAND or a running process does: every call and return, with each\n"
		"syscall in place. Without Intel PT that takes --calls; otherwise it prints each\n"
		"syscall under its call path.\n"
		"The trace goes to standard error, and ptflow exits as COMMAND did.\n"
		"strace's -f, -q, -v, -Z, -tt, -ttt, --trace, -e status= and -e signal= work too.\n"
		"Each subcommand has a --help of its own.\n"
		"\n"
		"Subcommands:\n"
		"  record   save what a program does in perf.data\n"
		"  show     print a recording\n"
		"  report   add up a recording's functions and syscalls\n"
		"  diff     show where a good run and a bad one part\n"
		"  browse   explore a recording in the terminal\n"
		"  export   make a timeline or a flame graph of a recording\n"
		"  info     summarise a recording\n"
		"  doctor   find out which engines work here\n",
	.examples = "  ptflow ls\n"
		    "  ptflow -o trace.txt git status\n"
		    "  ptflow --failed=ENOENT make           # who looks for missing files\n"
		    "  ptflow --calls ls                     # every call, on any processor\n"
		    "  ptflow --engine=pt -e intel_pt/cyc/u ./app\n",
	.takes_command = true,
};

static bool change_environment(void *target, const char *value, GError **error)
{
	char ***environment = target;
	size_t length = strcspn(value, "=");
	if (!length)
		return command_fail(error,
				    "give NAME=VALUE to set a variable, or NAME to remove it");
	g_autofree char *name = g_strndup(value, length);
	char **before = *environment ?: g_get_environ();
	*environment = value[length] ? g_environ_setenv(before, name, value + length + 1, true)
				     : g_environ_unsetenv(before, name);
	return true;
}

static const struct flag environment_flags[] = {
	{ "env", 'E', "VAR[=VALUE]", "set or remove a variable for COMMAND", change_environment,
	  offsetof(struct record_options, environment) },
	{ 0 },
};

static const struct flag summary_flags[] = {
	{ "summary-only", 'c', NULL, "print only a table of the syscalls, at the end",
	  flag_set_true },
	{ 0 },
};

static bool print_recording(const struct display *display, bool summarises, int fd, GError **error)
{
	/* A closed pipe must not take the place of the command's exit status. */
	signal(SIGPIPE, SIG_IGN);
	g_autoptr(PerfdataFile) file = perfdata_file_open_fd(fd, "the recording", error);
	if (file && summarises)
		return report_print_syscalls(file, &display->reading, display->view == &jsonl_view,
					     &display->output, error);
	return file && display_show(display, file, error);
}

/* Only now, so that a command that cannot run, or a wrong pid, spares an earlier trace. */
static void empty_output(void *context)
{
	const struct live *live = context;
	g_autoptr(GError) error = NULL;
	if (!output_file_empty(&live->display->output, &error))
		say("%s", error->message);
}

/* False if printing failed. `status` is as capture_run() returns it. */
static bool record_and_print(struct record_options *options, const struct display *display,
			     bool summarises, const struct invocation *invocation,
			     struct record_result *result, int *status, GError **error)
{
	struct live live = { .display = display };
	options->context = &live;
	if (!summarises)
		live_init(&live, display, options);
	options->started = empty_output;
	options->uses_stdout = display->output.fd == STDOUT_FILENO;
	/* The count would stand in the way of the lines. */
	if (isatty(display->output.fd) && !record_takes_snapshots(options))
		options->show_steps = NULL;
	explain_truncation();
	*status = capture_run(options, invocation, result);
	if (!live_finish(&live, error))
		return false;
	bool was_idle = !result->pt_bytes && !result->samples;
	return live.has_printed || (*status && !result->is_cut_short) || was_idle ||
	       print_recording(display, summarises, options->output_fd, error);
}

static void adopt_recorder_flags(struct reading_options *reading,
				 const struct record_options *options)
{
	reading->skips_recorder_notes = true;
	reading->filter.selects_syscalls = options->selects_syscalls;
	reading->filter.selection = options->selection;
}

/* If so, says what to use. A program of that name comes first. */
static bool is_foreign_subcommand(const char *name)
{
	const char *advice = *name == '-' ? NULL : habit_advice(name);
	g_autofree char *program = advice ? g_find_program_in_path(name) : NULL;
	if (advice && !program)
		say("%s: command not found; for uftrace's %s, %s", name, name, advice);
	return advice && !program;
}

/* --path needs more than is shown. */
static void record_for_paths(struct record_options *options, struct flow_filter *filter)
{
	filter->hides_descriptor_paths = !options->decode_fds;
	options->decode_fds = MAX(options->decode_fds, DESCRIPTOR_PATH);
	if (options->selects_syscalls)
		descriptors_add_needs(&options->selection);
}

int command_trace(const struct invocation *invocation)
{
	g_auto(RecordOptions) options = capture_defaults();
	g_auto(Display) display = display_defaults(STDERR_FILENO);
	bool summarises = false;
	const struct flag_group groups[] = {
		{ "Recording", capture_flags, &options },
		{ NULL, environment_flags, &options },
		{ "Printing", display_flags, &display },
		{ NULL, summary_flags, &summarises },
		{ NULL, reading_flags, &display.reading },
		{ "Filters", filter_flags, &display.reading.filter },
		{ 0 },
	};
	char **command;
	int status = flags_parse(invocation, &usage, groups, &command);
	if (status != FLAGS_PARSED)
		return status;
	if (!command[0] && !record_targets_any(&options.targets))
		return usage_error(&usage, "no command to trace");
	if (command[0] && is_foreign_subcommand(command[0]))
		return EXIT_NOT_FOUND;
	options.command = command;
	adopt_recorder_flags(&display.reading, &options);
	if (display.reading.filter.paths)
		record_for_paths(&options, &display.reading.filter);

	g_autoptr(GError) error = NULL;
	options.output_fd = perfdata_create_temporary(&error);
	if (options.output_fd >= 0 && output_pipe_start(&display.pipe, &display.output, &error) &&
	    output_file_reserve(&display.output, &error)) {
		struct record_result result;
		bool is_printed = record_and_print(&options, &display, summarises, invocation,
						   &result, &status, &error);
		output_pipe_finish(&display.pipe);
		if (is_printed)
			return status ? status : capture_end_like_command(&result);
	}
	say("%s", error->message);
	return EXIT_FAILED;
}
