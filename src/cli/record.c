#include "cli/capture.h"
#include "perfdata/packer.h"

static const struct usage usage = {
	.command = "ptflow record",
	.synopsis = "Usage: ptflow record [OPTIONS] [--] COMMAND...\n"
		    "       ptflow record [OPTIONS] -p PID | -G CGROUP | -a [COMMAND...]\n"
		    "\n"
		    "Runs COMMAND, saves what it and its children do, and exits as COMMAND did.\n"
		    "Another target is recorded until COMMAND ends, or else until Ctrl-C.\n",
	.examples = "  ptflow record make            # then: ptflow show\n"
		    "  ptflow record -o ls.data ls   # then: ptflow show ls.data\n"
		    "  ptflow record --bundle ./app  # then copy perf.data anywhere\n"
		    "  ptflow record -p 4711 --duration 5\n",
	.takes_command = true,
};

static bool set_compression(void *target, const char *value, GError **error)
{
	uint64_t level = 1;
	if (value && !flag_parse_number(value, 0, PACKER_MAX_LEVEL, &level, error))
		return false;
	*(int *)target = (int)level;
	return true;
}

static const struct flag output_flags[] = {
	{ "output", 'o', "FILE",
	  "write FILE instead of perf.data; one already there becomes FILE.old", flag_set_text,
	  offsetof(struct record_options, output_path) },
	{ "compression-level", 'z', "[=N]",
	  "compress with zstd, at level 1 unless N says (up to 22)", set_compression,
	  offsetof(struct record_options, compression_level) },
	{ "bundle", 0, NULL, "save all code and debug files too, for another machine",
	  flag_set_true, offsetof(struct record_options, bundles) },
	{ 0 },
};

int command_record(const struct invocation *invocation)
{
	g_auto(RecordOptions) options = capture_defaults();
	options.output_path = "perf.data";
	const struct flag_group groups[] = {
		{ "Options", output_flags, &options },
		{ NULL, capture_flags, &options },
		{ 0 },
	};
	char **command;
	int status = flags_parse(invocation, &usage, groups, &command);
	if (status != FLAGS_PARSED)
		return status;
	if (!command[0] && !record_targets_any(&options.targets))
		return usage_error(&usage, "no command to record");
	options.command = command;

	struct record_result result;
	status = capture_run(&options, invocation, &result);
	if (status)
		return status;
	say("wrote %s (%.3f MB, %s engine)", options.output_path, (double)result.file_bytes / 1e6,
	    result.engine->name);
	return capture_end_like_command(&result);
}
