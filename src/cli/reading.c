#include "cli/reading.h"

#include "cli/filter_flags.h"
#include "view/gap_words.h"

#include <sys/stat.h>
#include <unistd.h>

/* Beyond this, the one thread that keeps the call stacks cannot feed the others. */
enum { MAX_DEFAULT_JOBS = 8, MAX_JOBS = 256 };
enum { DEFAULT_ENDING_SIZE = 256 << 10 };

static const char *const decoders[] = {
	[DECODER_FAST] = "fast", [DECODER_LIBIPT] = "libipt", NULL
};
static const char *const name_styles[] = {
	[NAME_SHORT] = "short", [NAME_FULL] = "full", [NAME_RAW] = "raw", NULL
};

static bool set_jobs(void *target, const char *value, GError **error)
{
	uint64_t jobs;
	if (!flag_parse_number(value, 1, MAX_JOBS, &jobs, error))
		return false;
	((struct reading_options *)target)->jobs = (unsigned)jobs;
	return true;
}

#define OPTION(member) offsetof(struct reading_options, member)

static const struct flag input_flags[] = {
	{ "input", 'i', "FILE", "the recording, as perf spells it", flag_set_text, OPTION(input) },
	{ 0 },
};

const struct flag reading_flags[] = {
	{ "names", 0, "STYLE", "C++ and Rust names: short (the default), full or raw", NULL,
	  OPTION(timeline.binaries.name_style), name_styles },
	{ "lines", 0, NULL, "show where each call was made, as file:line", flag_set_true,
	  OPTION(wants_lines) },
	{ "inline", 0, NULL, "show inlined functions as frames", flag_set_true,
	  OPTION(timeline.reports_inlining) },
	{ "symfs", 0, "DIR", "look for the recorded files under DIR", flag_set_folder,
	  OPTION(timeline.binaries.symfs) },
	{ "decoder", 0, "NAME", "fast (the default) or libipt", NULL, OPTION(timeline.decoder),
	  decoders },
	{ "jobs", 'j', "N", "decode and format with N threads", set_jobs },
	{ 0 },
};

static void warn(const char *message)
{
	say("%s", message);
}

struct reading_options reading_defaults(void)
{
	return (struct reading_options){
		.jobs = MIN(g_get_num_processors(), MAX_DEFAULT_JOBS),
		.output_fd = STDOUT_FILENO,
		.timeline.binaries.warn = warn,
	};
}

void reading_options_deinit(struct reading_options *options)
{
	flow_filter_deinit(&options->filter);
}

static bool are_same_file(const char *first, const char *second)
{
	struct stat a;
	struct stat b;
	return !stat(first, &a) && !stat(second, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

int reading_choose_input(const char **input, char **operands, const char *output_path,
			 const struct usage *usage)
{
	if (operands[0] && (*input || operands[1]))
		return usage_error(usage, "more than one recording was named");
	if (!*input)
		*input = operands[0] ? operands[0] : "perf.data";
	if (output_path && are_same_file(*input, output_path))
		return usage_error(usage, "the output would overwrite the recording %s", *input);
	return FLAGS_PARSED;
}

int reading_parse(const struct invocation *invocation, const struct usage *usage,
		  const struct flag_group *own, const struct output_file *output,
		  struct reading_options *options)
{
	const struct flag_group first = { "Options", input_flags, options };
	const struct flag_group common[] = {
		{ NULL, reading_flags, options },
		{ "Filters", filter_scope_flags, &options->filter },
		{ NULL, filter_flags, &options->filter },
	};
	g_autoptr(GArray) groups = g_array_new(true, true, sizeof(first));
	g_array_append_val(groups, first);
	for (; own->flags; own++)
		g_array_append_vals(groups, own, 1);
	g_array_append_vals(groups, common, G_N_ELEMENTS(common));

	char **operands;
	int status = flags_parse(invocation, usage, &g_array_index(groups, struct flag_group, 0),
				 &operands);
	if (status != FLAGS_PARSED)
		return status;
	options->output_path = output ? output->path : NULL;
	return reading_choose_input(&options->input, operands, options->output_path, usage);
}

struct perfdata_file *reading_open_file(const char *path, GError **error)
{
	explain_truncation();
	return perfdata_file_open(path, error);
}

static void say_all(const GPtrArray *lines)
{
	for (guint i = 0; i < lines->len; i++)
		say("%s", (const char *)lines->pdata[i]);
}

/* The choice of engine was explained when recording; `info` repeats it. */
static void say_notes(const GPtrArray *notes, guint first)
{
	for (guint i = first; i < notes->len; i++) {
		if (!g_str_has_prefix(notes->pdata[i], "no Intel PT"))
			say("%s", (const char *)notes->pdata[i]);
	}
}

static bool check_filter(const struct flow_filter *filter, const struct timeline_facts *facts,
			 const struct perfdata_file *file, GError **error)
{
	const char *lack = NULL;
	if (filter->cgroups && !facts->has_cgroups)
		lack = "names no cgroups; record with --all-cgroups";
	else if ((filter->slower || filter->start_time || filter->end_time) && !facts->is_timed)
		lack = "has no times, which --slower and --time need";
	else if (filter->slower_counts_instructions && !facts->counts_instructions)
		lack = "counts no instructions; give --slower a time, or record with --engine=step";
	else if (filter->slower_counts_instructions && flow_filter_seeks_syscalls(filter))
		lack = "counts no instructions in syscalls; with -e, --failed or --path, give "
		       "--slower a time";
	else if (flow_filter_seeks_syscalls(filter) && !facts->has_syscalls)
		lack = "has no syscalls, which -e, --failed and --path need";
	else if (filter->paths && !file->feed && !file->metadata.is_from_ptflow)
		lack = "has no strings, which --path needs; record with ptflow";
	if (lack)
		command_fail(error, "%s %s", file->name, lack);
	else if (filter->slower && facts->counts_instructions &&
		 !filter->slower_counts_instructions)
		say("stepping distorts time, so --slower goes by the syscalls alone; for calls, "
		    "give it instructions: --slower=500in");
	return !lack;
}

/* The variable lets tests reach with small recordings what only large ones would. */
static uint64_t ending_size(void)
{
	const char *text = g_getenv("PTFLOW_ENDING_SIZE");
	guint64 size;
	return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &size, NULL)
		       ? size
		       : DEFAULT_ENDING_SIZE;
}

/* Filters need every call as an event. */
static bool can_list_brief_calls(const struct reading_options *options,
				 const struct perfdata_file *file)
{
	const struct flow_filter *filter = &options->filter;
	return options->counts_only && !options->wants_lines && !file->metadata.from &&
	       !flow_filter_is_selective(filter) && !filter->start_time && !filter->end_time &&
	       !filter->last;
}

/* Reads the recording once, and narrows `flow` to the slowest of its `from` calls. */
static bool pick_slowest(struct reading *reading, uint64_t count, struct flow_options *flow,
			 GError **error)
{
	if (!flow->filter.from)
		return command_fail(
			error, "--slowest compares the calls of a function; name it with --from");
	if (!reading->facts->is_timed)
		return command_fail(error, "the recording has no times, which --slowest needs");
	const struct flow_options whole = { .filter = flow->filter,
					    .least_off_cpu = 1,
					    .wants_inlined = flow->wants_inlined };
	reading->survey = timeline_create_again(reading->timeline);
	g_autoptr(Flow) survey = flow_create(reading->survey, &whole);
	const struct slow_calls *calls = reading->slow_calls =
		slow_calls_find(survey, reading->facts, count);
	reading->start_time = flow_start_time(survey);
	if (calls->untimed)
		say("--slowest leaves out %" G_GUINT64_FORMAT
		    " call%s whose start or end was not seen",
		    calls->untimed, calls->untimed == 1 ? "" : "s");
	if (calls->slowest->len < MIN(count, calls->timed))
		say("--slowest leaves out the calls that are too short for the trace's clock; "
		    "record with --timing=fine");
	flow->filter.picked_calls = reading->picked_calls = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < calls->slowest->len; i++) {
		uint32_t number = g_array_index(calls->slowest, struct slow_call, i).number;
		g_hash_table_add(reading->picked_calls, GUINT_TO_POINTER(number));
	}
	return true;
}

bool reading_open(struct reading *ret, const struct reading_options *options,
		  struct perfdata_file *file, GError **error)
{
	*ret = (struct reading){ .pool = task_pool_create(options->jobs) };
	ret->gives_no_advice = options->offers_lines && !options->wants_lines;
	ret->timeline_options = options->timeline;
	ret->timeline_options.lists_brief_calls = can_list_brief_calls(options, file);
	ret->timeline_options.omits_exits = !options->wants_raw;
	ret->timeline_options.binaries.debug_server = &ret->debug_server;
	if (progress_start(&ret->progress, options->output_fd, options->output_path)) {
		ret->timeline_options.progress = progress_update;
		ret->timeline_options.progress_context = &ret->progress;
	}
	ret->timeline = timeline_create(file, &ret->timeline_options, ret->pool, error);
	if (!ret->timeline)
		return false;
	ret->facts = timeline_facts(ret->timeline);
	say_notes(ret->facts->notes, options->skips_recorder_notes ? file->metadata.notes->len : 0);
	if (!check_filter(&options->filter, ret->facts, file, error))
		return false;

	struct flow_options flow = {
		.wants_raw = options->wants_raw,
		.wants_files = options->wants_files,
		.replaces_tail_callers = options->replaces_tail_callers,
		.filter = options->filter,
		.least_off_cpu = options->least_off_cpu,
		.wants_lines = options->wants_lines || options->offers_lines,
		.wants_inlined = options->timeline.reports_inlining,
		.ending_size = ending_size(),
	};
	flow.filter.renumbers = options->renumbers;
	ret->recorded_from[0] = file->metadata.from;
	if (!flow.filter.from && file->metadata.from) {
		flow.filter.from = ret->recorded_from;
		flow.filter.from_count = file->metadata.from_count;
		flow.filter.keeps_callers = file->metadata.traits.from_keeps_callers;
		flow.filter.trims_recording = file->metadata.traits.from_records_more;
	}
	if (options->slowest && !pick_slowest(ret, options->slowest, &flow, error))
		return false;
	ret->flow = flow_create(ret->timeline, &flow);
	return true;
}

bool reading_conclude(const struct reading *reading, GError **error)
{
	g_autoptr(GPtrArray) summary =
		gap_totals_summarise(flow_gap_totals(reading->flow), reading->facts);
	if (!reading->gives_no_advice) {
		flow_list_source_problems(reading->flow, summary);
		flow_list_hints(reading->flow, summary);
	}
	flow_list_misses(reading->flow, summary);
	say_all(summary);
	if (flow_excess(reading->flow))
		return command_fail(error, "stopped early: %s, which is the limit; record less",
				    flow_excess(reading->flow));
	g_autofree char *miss = flow_explain_miss(reading->flow);
	if (miss)
		command_fail(error, "--from: %s%s", miss,
			     reading->facts->has_branches
				     ? ""
				     : "; this engine sees only functions that make a syscall");
	else if (flow_was_filtered_away(reading->flow))
		say("nothing passed the filters");
	return !miss;
}

void reading_close(struct reading *reading)
{
	progress_update(1, &reading->progress);
	flow_destroy(reading->flow);
	slow_calls_destroy(reading->slow_calls);
	g_clear_pointer(&reading->picked_calls, g_hash_table_unref);
	timeline_destroy(reading->survey);
	timeline_destroy(reading->timeline);
	task_pool_destroy(reading->pool);
}
