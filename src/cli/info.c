/* `ptflow info`: what a recording holds and needs, learned without decoding its trace. */
#include "cli/reading.h"
#include "view/summary.h"

static const struct usage usage = {
	.command = "ptflow info",
	.synopsis = "Usage: ptflow info [OPTIONS] [RECORDING]\n"
		    "\n"
		    "Summarises a recording made by 'ptflow record' or 'perf record': how it was\n"
		    "made, its threads, sizes and losses, and whether its binaries are found.\n"
		    "The default is perf.data, and - is standard input.\n",
	.examples = "  ptflow info\n"
		    "  ptflow info --symfs=/mnt/target crash.data\n",
};

struct info_options {
	const char *input;
	struct binary_options binaries;
};

static const struct flag info_flags[] = {
	{ "input", 'i', "FILE", "the recording, as perf spells it", flag_set_text,
	  offsetof(struct info_options, input) },
	{ "symfs", 0, "DIR", "look for the recorded files under DIR", flag_set_folder,
	  offsetof(struct info_options, binaries.symfs) },
	{ 0 },
};

static bool summarise(struct perfdata_file *file, const struct binary_options *binaries)
{
	struct modules *modules = modules_create(&file->metadata, binaries);
	struct first_pass first_pass;
	first_pass_init(&first_pass);
	first_pass_run(&first_pass, file, modules, NULL);
	if (file->refusal)
		say("%s %s", file->name, file->refusal);
	else
		summary_print(stdout, file, &first_pass, modules);
	first_pass_deinit(&first_pass);
	modules_destroy(modules);
	return !file->refusal;
}

int command_info(const struct invocation *invocation)
{
	struct info_options options = { 0 };
	const struct flag_group groups[] = { { "Options", info_flags, &options }, { 0 } };
	char **operands;
	int status = flags_parse(invocation, &usage, groups, &operands);
	if (status == FLAGS_PARSED)
		status = reading_choose_input(&options.input, operands, NULL, &usage);
	if (status != FLAGS_PARSED)
		return status;

	g_autoptr(GError) error = NULL;
	g_autoptr(PerfdataFile) file = reading_open_file(options.input, &error);
	if (!file) {
		say("%s", error->message);
		return EXIT_FAILED;
	}
	return summarise(file, &options.binaries) && finish_output() ? 0 : EXIT_FAILED;
}
