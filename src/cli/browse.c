#include "cli/reading.h"
#include "view/browse/terminal.h"

static const struct usage usage = {
	.command = "ptflow browse",
	.synopsis = "Usage: ptflow browse [OPTIONS] [RECORDING]\n"
		    "\n"
		    "Shows a recording's call tree in the terminal, to fold, unfold and search.\n"
		    "The default is perf.data, and - is standard input. Press ? for the keys.\n",
	.examples = "  ptflow browse\n"
		    "  ptflow browse --from main --slower 1ms app.data\n",
};

static bool browse(const struct reading_options *options, GError **error)
{
	g_autoptr(PerfdataFile) file = reading_open_file(options->input, error);
	g_auto(Reading) reading = { 0 };
	if (!file || !reading_open(&reading, options, file, error))
		return false;
	g_autoptr(Outline) outline = outline_load(reading.flow, reading.facts, error);
	progress_update(1, &reading.progress);
	if (!outline || !reading_conclude(&reading, error))
		return false;
	if (outline->lanes->len)
		return terminal_browse(outline, error);
	return command_fail(error,
			    "nothing to browse: %s has no events, or none that pass the filters",
			    file->name);
}

int command_browse(const struct invocation *invocation)
{
	g_auto(ReadingOptions) options = reading_defaults();
	options.renumbers = true;
	const struct flag_group groups[] = { { 0 } };
	int status = reading_parse(invocation, &usage, groups, NULL, &options);
	if (status != FLAGS_PARSED)
		return status;

	/* Nothing is written while it loads, so the terminal is free for a progress bar. */
	options.output_path = "/dev/null";
	g_autoptr(GError) error = NULL;
	if (terminal_check(&error) && browse(&options, &error))
		return 0;
	say("%s", error->message);
	return EXIT_FAILED;
}
