#include "cli/display.h"
#include "cli/pager.h"

#include <unistd.h>

static const struct usage usage = {
	.command = "ptflow show",
	.synopsis =
		"Usage: ptflow show [OPTIONS] [RECORDING]\n"
		"\n"
		"Prints a recording made by 'ptflow record' or 'perf record' to standard output.\n"
		"The default is perf.data, and - is standard input.\n",
	.examples = "  ptflow show | less\n"
		    "  ptflow show --from handle_request --slowest 3\n"
		    "  ptflow show --format=jsonl ls.data | jq 'select(.event == \"syscall\")'\n"
		    "  perf record -e intel_pt//u -o - true | ptflow show -\n",
};

static const struct flag pager_flags[] = {
	{ "no-pager", 0, NULL, "print straight to the terminal", flag_set_true },
	{ 0 },
};

static const struct flag slowest_flags[] = {
	{ "slowest", 0, "N", "with --from, only the N slowest calls, and what made them slow",
	  flag_set_count },
	{ 0 },
};

int command_show(const struct invocation *invocation)
{
	g_auto(Display) display = display_defaults(STDOUT_FILENO);
	bool skips_pager = false;
	const struct flag_group groups[] = {
		{ NULL, display_flags, &display },
		{ NULL, slowest_flags, &display.reading.slowest },
		{ NULL, pager_flags, &skips_pager },
		{ 0 },
	};
	int status = reading_parse(invocation, &usage, groups, &display.output, &display.reading);
	if (status != FLAGS_PARSED)
		return status;

	g_autoptr(GError) error = NULL;
	g_autoptr(PerfdataFile) file = reading_open_file(display.reading.input, &error);
	GPid pager = file && !skips_pager && !display.output.path ? pager_start() : 0;
	display.is_paged = pager;
	bool is_shown = file && output_pipe_start(&display.pipe, &display.output, &error) &&
			output_file_open(&display.output, &error) &&
			display_show(&display, file, &error);
	if (!is_shown)
		say("%s", error->message);
	pager_finish(pager);
	return is_shown ? 0 : EXIT_FAILED;
}
