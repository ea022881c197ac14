#include "view/export/export.h"

#include "cli/output.h"
#include "cli/reading.h"

#include <unistd.h>

static const struct usage usage = {
	.command = "ptflow export",
	.synopsis = "Usage: ptflow export --format=NAME [OPTIONS] [RECORDING]\n"
		    "\n"
		    "Converts a recording to a timeline or a flame graph, on standard output.\n"
		    "The default is perf.data, and - is standard input.\n",
	.examples = "  ptflow export --format=flamegraph -o flame.html\n"
		    "  ptflow export --format=perfetto --slower 10us -o trace.pftrace\n"
		    "  ptflow export --format=folded --from main > main.folded\n",
};

#define FORMAT_NAMES "perfetto, chrome, folded or flamegraph"

static const struct format {
	const char *name;
	int (*write)(const struct export_job *job);
	bool is_binary;
} formats[] = {
	{ "perfetto", export_perfetto, true },
	{ "chrome", export_chrome },
	{ "folded", export_folded },
	{ "flamegraph", export_flamegraph },
};

struct export_options {
	const struct format *format;
	struct output_file output;
};

static bool set_format(void *target, const char *value, GError **error)
{
	const char *names[G_N_ELEMENTS(formats) + 1] = { 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		names[i] = formats[i].name;
	size_t choice;
	if (!flag_parse_choice(value, names, &choice, error))
		return false;
	((struct export_options *)target)->format = &formats[choice];
	return true;
}

static const struct flag export_flags[] = {
	{ "output", 'o', "FILE", "write to FILE", flag_set_text,
	  offsetof(struct export_options, output.path) },
	{ "format", 0, "NAME", FORMAT_NAMES, set_format },
	{ 0 },
};

static bool convert(const struct export_options *options, const struct reading *reading,
		    GError **error)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	int code = options->format->write(
		&(struct export_job){ reading->flow, reading->facts, options->output.fd, notes });
	if (!output_file_close(&options->output, code, error))
		return false;
	if (code) /* Whoever closed the pipe has seen enough. */
		return true;
	for (guint i = 0; i < notes->len; i++)
		say("%s", (const char *)notes->pdata[i]);
	return reading_conclude(reading, error);
}

static int export_recording(struct export_options *options,
			    const struct reading_options *reading_options)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(PerfdataFile) file = reading_open_file(reading_options->input, &error);
	g_auto(Reading) reading = { 0 };
	if (file && reading_open(&reading, reading_options, file, &error) &&
	    output_file_open(&options->output, &error)) {
		if (options->format->is_binary && isatty(options->output.fd))
			return usage_error(&usage,
					   "the %s format is binary and would garble the terminal; "
					   "use -o FILE",
					   options->format->name);
		if (convert(options, &reading, &error))
			return 0;
	}
	say("%s", error->message);
	return EXIT_FAILED;
}

int command_export(const struct invocation *invocation)
{
	struct export_options options = { .output.fd = STDOUT_FILENO };
	g_auto(ReadingOptions) reading = reading_defaults();
	const struct flag_group groups[] = {
		{ NULL, export_flags, &options },
		{ 0 },
	};
	int status = reading_parse(invocation, &usage, groups, &options.output, &reading);
	if (status != FLAGS_PARSED)
		return status;
	if (!options.format)
		return usage_error(&usage, "choose a --format: " FORMAT_NAMES);
	return export_recording(&options, &reading);
}
