#include "view/export/export.h"

#include "base/write_all.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "perfdata/plain_copy.h"
#include "perfdata/scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define EXTENSIONS ".pftrace, .json, .folded, .html or .data"

static const struct usage usage = {
	.command = "ptflow export",
	.synopsis = "Usage: ptflow export [OPTIONS] [RECORDING]\n"
		    "\n"
		    "Converts a recording to a timeline or a flame graph. Without --format, the\n"
		    "extension of -o chooses: " EXTENSIONS ".\n"
		    "The perf format (.data) is all of it uncompressed, for perf to read.\n"
		    "The default is perf.data, and - is standard input.\n",
	.examples = "  ptflow export -o flame.html\n"
		    "  ptflow export --slower 10us -o trace.pftrace\n"
		    "  ptflow export --format=folded --from main > main.folded\n"
		    "  ptflow export -o plain.data\n",
};

#define FORMAT_NAMES "perfetto, chrome, folded, flamegraph or perf"

static const struct format {
	const char *name;
	const char *extensions[2];
	/* NULL for a copy of the recording, which is not decoded. */
	int (*write)(const struct export_job *job);
	bool is_binary;
} formats[] = {
	{ "perfetto", { ".pftrace", ".perfetto-trace" }, export_perfetto, true },
	{ "chrome", { ".json" }, export_chrome },
	{ "folded", { ".folded" }, export_folded },
	{ "flamegraph", { ".html", ".htm" }, export_flamegraph },
	{ "perf", { ".data" } },
};

struct export_options {
	const struct format *format;
	struct output_file output;
	enum { WEIGH_COST, WEIGH_CALLS } weight;
};

static const char *const weights[] = { "cost", "calls", NULL };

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

/* NULL if the path is, or its extension names no format. */
static const struct format *format_of_path(const char *path)
{
	const char *extension = path ? strrchr(path, '.') : NULL;
	for (size_t i = 0; extension && i < G_N_ELEMENTS(formats); i++) {
		for (size_t j = 0; j < G_N_ELEMENTS(formats[i].extensions); j++) {
			const char *known = formats[i].extensions[j];
			if (known && !g_ascii_strcasecmp(extension, known))
				return &formats[i];
		}
	}
	return NULL;
}

static const struct flag export_flags[] = {
	{ "output", 'o', "FILE", "write to FILE", flag_set_text,
	  offsetof(struct export_options, output.path) },
	{ "format", 0, "NAME", FORMAT_NAMES, set_format },
	{ "weight", 0, "NAME", "of folded and flamegraph: cost (the default) or calls", NULL,
	  offsetof(struct export_options, weight), weights },
	{ 0 },
};

static bool convert(const struct export_options *options, const struct reading *reading,
		    GError **error)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	int code = options->format->write(&(struct export_job){ reading->flow, reading->facts,
								options->output.fd, notes,
								options->weight == WEIGH_CALLS });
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

/* ptflow's recordings begin with their manifest. */
static bool is_from_ptflow(struct perfdata_file *file)
{
	struct perfdata_scan *scan = perfdata_scan_create(file);
	perfdata_scan_next_any(scan, &(struct scanned_record){ 0 });
	perfdata_scan_destroy(scan);
	return file->metadata.is_from_ptflow && file->data_start >= sizeof(struct perfdata_header);
}

static bool copy_for_perf(struct perfdata_file *file, struct output_file *output, GError **error)
{
	bool needs_writing_anew = is_from_ptflow(file);
	if (!perfdata_file_check_supported(file, error))
		return false;
	/* As private as the recording; a failure shows when it is opened again. */
	int fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		close(fd);
	if (!output_file_open(output, error))
		return false;
	if (!needs_writing_anew)
		return output_file_close(output, write_all(output->fd, file->bytes, file->size),
					 error);
	bool ok = perfdata_write_plain_copy(file, output->fd, output->path, error);
	close(output->fd);
	return ok;
}

static int export_for_perf(struct output_file *output, const struct reading_options *reading)
{
	const struct flow_filter *filter = &reading->filter;
	if (!output->path || g_str_equal(output->path, "-"))
		return usage_error(&usage, "the perf format needs a file; name one with -o");
	if (flow_filter_is_selective(filter) || filter->start_time || filter->end_time ||
	    filter->last)
		return usage_error(
			&usage,
			"the perf format holds the whole recording, so it takes no filters");
	g_autoptr(GError) error = NULL;
	g_autoptr(PerfdataFile) file = reading_open_file(reading->input, &error);
	if (!file || !copy_for_perf(file, output, &error)) {
		say("%s", error->message);
		return EXIT_FAILED;
	}
	if (file->damage_offset)
		say("%s is damaged near byte %" PRIu64 "; copied what comes before", file->name,
		    file->damage_offset);
	else if (file->is_cut_short)
		say("%s is cut short; copied all that it holds", file->name);
	return 0;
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
		options.format = format_of_path(options.output.path);
	if (!options.format)
		return usage_error(&usage, "choose a --format (" FORMAT_NAMES
					   "), or a file for -o that ends in " EXTENSIONS);
	if (options.weight == WEIGH_CALLS && options.format->write != export_folded &&
	    options.format->write != export_flamegraph)
		return usage_error(&usage, "--weight=calls needs --format=folded or flamegraph");
	if (!options.format->write)
		return export_for_perf(&options.output, &reading);
	return export_recording(&options, &reading);
}
