#include "cli/display.h"

#include <sys/stat.h>
#include <unistd.h>

static const struct usage usage = {
	.command = "ptflow show",
	.synopsis =
		"Usage: ptflow show [OPTIONS] [RECORDING]\n"
		"\n"
		"Prints a recording made by 'ptflow record' or 'perf record' to standard output.\n"
		"The default is perf.data, and - is standard input.\n",
	.examples = "  ptflow show | less\n"
		    "  ptflow show --format=jsonl ls.data | jq 'select(.event == \"syscall\")'\n"
		    "  perf record -e intel_pt//u -o - true | ptflow show -\n",
};

static bool add_cgroups(void *target, const char *value, GError **error)
{
	char ***cgroups = target;
	g_autofree char *earlier = *cgroups ? g_strjoinv(",", *cgroups) : NULL;
	g_autofree char *all = g_strjoin(",", value, earlier, NULL);
	g_strfreev(*cgroups);
	*cgroups = g_strsplit(all, ",", 0);
	bool is_whole = **cgroups;
	for (char **cgroup = *cgroups; *cgroup; cgroup++)
		is_whole &= *g_strstrip(*cgroup) != '\0';
	if (!is_whole)
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "a name is empty");
	return is_whole;
}

static const struct flag cgroup_flags[] = {
	{ "cgroup", 'G', "A,B", "only tasks in these cgroups or below; record with --all-cgroups",
	  add_cgroups },
	{ 0 },
};

static const struct flag input_flags[] = {
	{ "input", 'i', "FILE", "the recording, as perf spells it", flag_set_text },
	{ 0 },
};

static bool are_same_file(const char *first, const char *second)
{
	struct stat a;
	struct stat b;
	return !stat(first, &a) && !stat(second, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

int command_show(const struct invocation *invocation)
{
	const char *input = NULL;
	g_auto(GStrv) cgroups = NULL;
	struct display display = display_defaults(STDOUT_FILENO);
	const struct flag_group groups[] = {
		{ "Options", input_flags, (void *)&input },
		{ NULL, display_flags, &display },
		{ NULL, cgroup_flags, &cgroups },
		{ 0 },
	};
	char **operands;
	int status = flags_parse(invocation, &usage, groups, &operands);
	if (status != FLAGS_PARSED)
		return status;
	if (operands[0] && (input || operands[1]))
		return usage_error(&usage, "more than one recording was named");
	if (!input)
		input = operands[0] ? operands[0] : "perf.data";
	if (display.output_path && are_same_file(input, display.output_path))
		return usage_error(&usage, "the output would overwrite the recording %s", input);

	display.filter.cgroups = cgroups;
	explain_truncation();
	g_autoptr(GError) error = NULL;
	g_autoptr(PerfdataFile) file = perfdata_file_open(input, &error);
	if (file && display_open_output(&display, &error) && display_show(&display, file, &error))
		return 0;
	say("%s", error->message);
	return EXIT_FAILED;
}
