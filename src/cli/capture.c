#include "cli/capture.h"

#include "record/breakpoints/sites.h"
#include "record/core/account.h"
#include "record/core/byte_size.h"
#include "record/core/signals.h"
#include "record/session/engine_list.h"
#include "record/target/target.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SMALLEST_MAX_SIZE = 64 << 10 };

static bool set_engine(void *target, const char *value, GError **error)
{
	g_autofree char *name = g_strstrip(g_ascii_strdown(value, -1));
	return engine_find(name, &((struct record_options *)target)->engine, error);
}

static bool set_event(void *target, const char *value, GError **error)
{
	struct record_options *options = target;
	if (g_str_has_prefix(value, "intel_pt/")) {
		options->pt_event = value;
		return true;
	}
	options->selects_syscalls = true;
	return syscall_selection_add(&options->selection, value, error);
}

static bool add_descriptor_detail(void *target, G_GNUC_UNUSED const char *value,
				  G_GNUC_UNUSED GError **error)
{
	enum descriptor_detail *detail = target;
	*detail = *detail ? DESCRIPTOR_ENDS : DESCRIPTOR_PATH;
	return true;
}

static bool set_string_limit(void *target, const char *value, GError **error)
{
	uint64_t limit = 0;
	if (!byte_size_parse(value, 1, CAPTURE_STRING_LIMIT_MAX, &limit))
		return command_fail(error, "'%s' is not a size of at most 1M, such as 256 or 4K",
				    value);
	*(uint32_t *)target = (uint32_t)limit;
	return true;
}

static bool set_max_size(void *target, const char *value, GError **error)
{
	static const char *const no_limit[] = { "none", "unlimited", "0", NULL };
	uint64_t *size = target;
	size_t choice;
	if (flag_parse_choice(value, no_limit, &choice, NULL))
		*size = UINT64_MAX;
	else if (!byte_size_parse(value, 1, INT64_MAX, size) || *size < SMALLEST_MAX_SIZE) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "'%s' is not a size of 64K or more, such as 500M or 2G, or 'none'",
			    value);
		return false;
	}
	return true;
}

static bool set_timing(void *target, const char *value, GError **error)
{
	static const char *const levels[] = { "fine", "normal", "coarse", NULL };
	size_t choice;
	if (!flag_parse_choice(value, levels, &choice, error))
		return false;
	*(const char **)target = levels[choice];
	return true;
}

static bool add_cpus(void *target, const char *value, GError **error)
{
	GArray **cpus = target;
	g_autoptr(GArray) more = target_parse_cpus(value);
	if (!more)
		return command_fail(error, "'%s' is not a list of CPUs such as 0-3,8", value);
	*cpus = *cpus ? g_array_append_vals(*cpus, more->data, more->len) : g_steal_pointer(&more);
	return true;
}

static bool add_cgroups(void *target, const char *value, GError **error)
{
	GPtrArray **cgroups = target;
	g_auto(GStrv) names = g_strsplit(value, ",", -1);
	bool found = false;
	for (char **name = names; *name; name++) {
		if (!*g_strstrip(*name))
			continue;
		if (!*cgroups)
			*cgroups = g_ptr_array_new_with_free_func(g_free);
		g_ptr_array_add(*cgroups, g_strdup(*name));
		found = true;
	}
	return found || command_fail(error, "the list is empty");
}

static bool add_trigger(void *target, const char *value, G_GNUC_UNUSED GError **error)
{
	GPtrArray **triggers = target;
	if (!*triggers)
		*triggers = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(*triggers, g_strstrip(g_strdup(value)));
	return true;
}

static bool add_args(void *target, const char *value, GError **error)
{
	struct record_options *options = target;
	g_autofree char *pattern = g_strstrip(g_strdup(value));
	if (!*pattern)
		return command_fail(error, "name a function, or '*' for all");
	if (!options->args)
		options->args = g_ptr_array_new_with_free_func(g_free);
	if (options->args->len == SITES_MAX_LOOKUPS)
		return command_fail(error, "there may be %d patterns at most; use a glob",
				    SITES_MAX_LOOKUPS);
	g_ptr_array_add(options->args, g_steal_pointer(&pattern));
	options->wants_calls = true;
	return true;
}

static bool set_seccomp(void *target, const char *value, GError **error)
{
	static const char *const choices[] = { "auto", "always", "never", NULL };
	size_t choice = RECORD_SECCOMP_ALWAYS;
	if (value && !flag_parse_choice(value, choices, &choice, error))
		return false;
	*(enum record_seccomp *)target = (enum record_seccomp)choice;
	return true;
}

static bool set_user(void *target, const char *value, GError **error)
{
	struct account **account = target;
	if (geteuid() != 0)
		return command_fail(error, "only root can run a command as another user; use sudo");
	g_autofree char *name = g_strstrip(g_strdup(value));
	g_free(*account);
	*account = account_find(name, error);
	return *account;
}

#define OPTION(member) offsetof(struct record_options, member)

const struct flag capture_flags[] = {
	{ "pid", 'p', "PID,...", "trace these running processes", flag_add_ids,
	  OPTION(targets.pids) },
	{ "children", 0, NULL, "with -p, also the descendants that they have already",
	  flag_set_true, OPTION(targets.children) },
	{ "tid", 't', "TID,...", "trace these running threads", flag_add_ids,
	  OPTION(targets.tids) },
	{ "cgroup", 'G', "NAME,...", "trace whatever is in these cgroups", add_cgroups,
	  OPTION(targets.cgroups) },
	{ "all-cpus", 'a', NULL, "trace the whole machine", flag_set_true,
	  OPTION(targets.all_cpus) },
	{ "cpu", 'C', "CPU,...", "trace whatever runs on these CPUs, such as 0-3,8", add_cpus,
	  OPTION(targets.cpus) },
	{ "user", 'u', "USER", "as root, run COMMAND as USER with its groups, or as UID:GID",
	  set_user, OPTION(account) },
	{ "duration", 0, "TIME", "stop recording after TIME: 1.5, 500ms, 2m", flag_set_duration,
	  OPTION(duration_ns) },
	{ "max-size", 0, "SIZE", "stop recording at SIZE (500M, 2G, none); the program runs on",
	  set_max_size, OPTION(max_size) },
	{ "all-cgroups", 0, NULL, "record the cgroup of each task", flag_set_true,
	  OPTION(all_cgroups) },
	{ "switch-events", 0, NULL, "with syscalls, record when threads are blocked or pre-empted",
	  flag_set_true, OPTION(switch_events) },
	{ "event", 'e', "WHAT", "syscalls (openat,read; !futex; %file), or intel_pt/TERMS/u",
	  set_event },
	{ "seccomp-bpf", 0, "[=WHEN]",
	  "with ptrace, stop only for -e: always, never or auto (the default)", set_seccomp,
	  OPTION(seccomp) },
	{ "string-limit", 's', "N", "keep N bytes of what is read or written (default 32)",
	  set_string_limit, OPTION(string_limit) },
	{ "decode-fds", 'y', NULL, "record each descriptor's path; -yy adds sockets' ends",
	  add_descriptor_detail, OPTION(decode_fds) },
	{ "engine", 0, "NAME", "auto (the default), pt, syscalls, ptrace, translate or step",
	  set_engine },
	{ "calls", 0, NULL, "trace every call: with pt, else translate, else step", flag_set_true,
	  OPTION(wants_calls) },
	{ "args", 0, "FUNCTION", "record arguments and results of FUNCTION, which may be a glob",
	  add_args },
	{ "from", 0, "FUNCTION", "only what happens under FUNCTION, which may be a glob",
	  flag_set_text, OPTION(from) },
	{ "count", 0, "N", "with --from, trace only the first N calls", flag_set_count,
	  OPTION(from_count) },
	{ "snapshot", 'S', NULL, "keep only the last moments before Ctrl-C, SIGUSR2 or the end",
	  flag_set_true, OPTION(snapshot) },
	{ "snapshots", 0, "N", "keep up to N snapshots", flag_set_count, OPTION(snapshot_count) },
	{ "trigger", 0, "WHAT", "snapshot at FUNCTION[>TIME], FILE:LINE or syscall:NAME[=ERRNO]",
	  add_trigger, OPTION(triggers) },
	{ "filter", 0, "RANGES", "with PT, trace only this code: 'filter FUNCTION [@ FILE]'",
	  flag_set_text, OPTION(address_filter) },
	{ "timing", 0, "LEVEL", "with pt or translate: fine, normal (the default) or coarse",
	  set_timing, OPTION(timing) },
	{ "mmap-pages", 'm', "N[,N]", "sizes of the data and trace rings, in pages or as 4M",
	  flag_set_text, OPTION(ring_sizes) },
	{ 0 },
};

static void say_line(const char *line, G_GNUC_UNUSED void *context)
{
	say("%s", line);
}

/* Right of the cursor, which stays where the program left it. */
static void show_steps(uint64_t instructions)
{
	if (tcgetpgrp(STDERR_FILENO) != getpgid(signals_front_pid()))
		return;
	if (instructions)
		fprintf(stderr,
			"\0337\033[?7lptflow: stepped %" G_GUINT64_FORMAT
			"k instructions\033[K\033[?7h\0338",
			instructions / 1000);
	else
		fputs("\033[K", stderr);
}

struct record_options capture_defaults(void)
{
	bool has_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb");
	return (struct record_options){ .string_limit = RECORD_DEFAULT_STRING_LIMIT,
					.show_steps = has_terminal ? show_steps : NULL };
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
