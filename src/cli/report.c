#include "cli/report.h"

#include "view/printer.h"
#include "view/report/print.h"
#include "view/report/tally.h"
#include "view/report/tree_rows.h"

#include <unistd.h>

/* Of the tree and the callers, as text without --top. */
enum { SCREEN_LINES = 30 };

static const struct usage usage = {
	.command = "ptflow report",
	.synopsis = "Usage: ptflow report [OPTIONS] [RECORDING]\n"
		    "\n"
		    "Adds up a recording: functions, syscalls, their call paths, and processes.\n"
		    "The default is perf.data, and - is standard input.\n",
	.examples = "  ptflow report --sort=max\n"
		    "  ptflow report --callers malloc\n"
		    "  ptflow report --table=paths --failed=ENOENT\n"
		    "  ptflow report new.data --diff old.data\n",
};

static const char *const formats[] = { "text", "jsonl", NULL };
static const char *const groupings[] = { "function", "library", "thread", "cgroup", NULL };
/* In the order of enum report_column. */
static const char *const sort_keys[] = { "calls",	 "errors",  "total",	 "self", "syscalls",
					 "syscall-time", "blocked", "preempted", "p50",	 "p99",
					 "max",		 "read",    "written",	 "name", NULL };

struct request {
	struct output_file output;
	struct report_layout layout;
	enum { FORMAT_TEXT, FORMAT_JSONL } format;
	enum report_grouping grouping;
	size_t sort_key;
	bool has_sort_key;
	const char *other, *callee;
	uint64_t tree_lines;
};

static bool add_tables(void *target, const char *value, GError **error)
{
	g_auto(GStrv) names = flag_split_words(value, error);
	for (size_t i = 0, choice; names && names[i]; i++) {
		if (!flag_parse_choice(names[i], report_table_names, &choice, error))
			return false;
		((struct request *)target)->layout.tables |= 1U << choice;
	}
	return names;
}

static bool set_sort_key(void *target, const char *value, GError **error)
{
	struct request *request = target;
	request->has_sort_key = true;
	return flag_parse_choice(value, sort_keys, &request->sort_key, error);
}

static const struct flag report_flags[] = {
	{ "output", 'o', "FILE", "print the report to FILE", flag_set_text,
	  offsetof(struct request, output.path) },
	{ "format", 0, "NAME", "text (the default) or jsonl", NULL,
	  offsetof(struct request, format), formats },
	{ "table", 0, "LIST", "functions, syscalls, paths, processes, tree, callers or files",
	  add_tables },
	{ "callers", 0, "FUNCTION", "print who calls FUNCTION, up the call paths", flag_set_text,
	  offsetof(struct request, callee) },
	{ "by", 0, "GROUP", "a row for each: function, library, thread or cgroup", NULL,
	  offsetof(struct request, grouping), groupings },
	{ "sort", 0, "KEY",
	  "self, total, calls, errors, syscalls, syscall-time, blocked, preempted, p50, p99, max, "
	  "read, written or name",
	  set_sort_key },
	{ "top", 0, "N", "print N rows of each table, or all", flag_set_count_or_all,
	  offsetof(struct request, layout.top) },
	{ "diff", 0, "OTHER", "print what changed since the recording OTHER", flag_set_text,
	  offsetof(struct request, other) },
	{ 0 },
};

static void complete_layout(struct request *request)
{
	struct report_layout *layout = &request->layout;
	layout->grouping = groupings[request->grouping];
	if (request->callee)
		layout->tables |= 1U << TABLE_CALLERS;
	request->tree_lines = request->format == FORMAT_TEXT ? SCREEN_LINES : UINT64_MAX;
	if (layout->top)
		request->tree_lines = layout->top;
	if (!layout->tables &&
	    (request->format == FORMAT_JSONL || request->grouping != BY_FUNCTION))
		layout->tables = 1U << TABLE_FUNCTIONS;
	if (layout->tables & ~TREE_TABLES && !layout->top)
		layout->top = UINT64_MAX;
	if (layout->tables)
		return;
	layout->tables = (1U << (TABLE_PROCESSES + !request->other)) - 1;
	if (!request->has_sort_key || !(COLUMN_BIT(request->sort_key) & SPREAD_COLUMNS))
		layout->hidden_columns = PERCENTILE_COLUMNS;
	if (!request->has_sort_key || !(COLUMN_BIT(request->sort_key) & OFF_CPU_COLUMNS))
		layout->hidden_columns |= OFF_CPU_COLUMNS;
}

/* False if the key is not one that a tree can be ordered by; `ret` is then left alone. */
static bool find_tree_order(const struct request *request, enum call_order *ret)
{
	if (!request->has_sort_key)
		return false;
	if (request->sort_key == COLUMN_CALLS)
		*ret = ORDER_BY_CALLS;
	else if (request->sort_key == COLUMN_TOTAL)
		*ret = ORDER_BY_TOTAL;
	else if (request->sort_key == COLUMN_COUNT)
		*ret = ORDER_BY_NAME;
	else
		return false;
	return true;
}

static bool fill_trees(struct report *report, struct call_tree *tree, const struct request *request,
		       const struct timeline_facts *facts, GError **error)
{
	struct tree_request rows = { facts, ORDER_BY_TOTAL, request->tree_lines };
	bool is_ordered = find_tree_order(request, &rows.order);
	call_tree_finish(tree, rows.order);
	if (request->layout.tables & 1U << TABLE_TREE)
		report_fill_tree(&report->tables[TABLE_TREE], tree, &rows);
	if (!request->callee)
		return true;
	rows.order = is_ordered ? rows.order : ORDER_BY_CALLS;
	g_autofree char *miss = report_fill_callers(report, tree, request->callee, &rows);
	return !miss || command_fail(error, "--callers: %s", miss);
}

static struct report *tally_file(struct perfdata_file *file, const struct request *request,
				 const struct reading_options *options, GError **error)
{
	g_auto(Reading) reading = { 0 };
	struct reading_options with_switches = *options;
	with_switches.least_off_cpu = request->layout.tables & TREE_TABLES ? 0 : 1;
	if (!reading_open(&reading, &with_switches, file, error))
		return NULL;
	if (request->grouping == BY_CGROUP && !reading.facts->has_cgroups) {
		command_fail(error, "%s names no cgroups; record with --all-cgroups", file->name);
		return NULL;
	}
	g_autoptr(CallTree) tree = NULL;
	if (request->layout.tables & TREE_TABLES)
		tree = call_tree_create(&(struct call_tree_options){
			.weight = weight_of(reading.facts),
			.names_threads = request->grouping == BY_THREAD,
			.skips_gaps = true,
			.separates_overloads = true,
		});
	const struct tally_options tally = {
		.grouping = request->grouping,
		.wants_paths = request->layout.tables & 1U << TABLE_PATHS,
		.wants_percentiles = !(request->layout.hidden_columns & PERCENTILE_COLUMNS),
		.wants_files = options->wants_files,
		.is_for_comparison = request->other,
		.counts_off_cpu = with_switches.least_off_cpu,
		.tree = tree,
		.wants_only_tree = !(request->layout.tables & ~TREE_TABLES),
	};
	g_autoptr(Report) report = report_tally(reading.flow, reading.facts, &tally);
	if (flow_filter_is_selective(&options->filter))
		g_ptr_array_add(report->notes,
				g_strdup("Only what the filters show is counted; what they hide is "
					 "part of its caller's self."));
	if (!reading_conclude(&reading, error) ||
	    (tree && !fill_trees(report, tree, request, reading.facts, error)))
		return NULL;
	return g_steal_pointer(&report);
}

static struct report *read_report(const char *path, const struct request *request,
				  const struct reading_options *options, GError **error)
{
	g_autoptr(PerfdataFile) file = reading_open_file(path, error);
	return file ? tally_file(file, request, options, error) : NULL;
}

static bool can_sort(const struct report_table *table, size_t key)
{
	return key == COLUMN_COUNT || table->columns & COLUMN_BIT(key);
}

/* A table that lacks the key keeps its usual order. Processes stay in order of birth. */
static bool sort_tables(struct report *report, const struct request *request, GError **error)
{
	/* For people, self comes first: the largest totals are all the same few outer calls. */
	size_t usual = request->format == FORMAT_TEXT ? COLUMN_SELF : COLUMN_TOTAL;
	const size_t keys[] = { request->sort_key,  usual,	  COLUMN_TOTAL,
				COLUMN_IN_SYSCALLS, COLUMN_CALLS, COLUMN_COUNT };
	enum call_order order;
	bool is_key_used = request->layout.tables & TREE_TABLES && find_tree_order(request, &order);
	for (unsigned kind = 0; kind < TABLE_COUNT; kind++) {
		if (!(request->layout.tables & ~TREE_TABLES & 1U << kind) ||
		    kind == TABLE_PROCESSES)
			continue;
		size_t i = !request->has_sort_key;
		while (!can_sort(&report->tables[kind], keys[i]))
			i++;
		report_table_sort(&report->tables[kind], (enum report_column)keys[i]);
		is_key_used |= !i;
	}
	if (is_key_used || !request->has_sort_key)
		return true;
	return command_fail(error,
			    "cannot sort by %s: no sortable table of this report has that column",
			    sort_keys[request->sort_key]);
}

static bool print(const struct report *report, const struct request *request, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	(request->format == FORMAT_JSONL ? report_append_jsonl
					 : report_append_text)(report, &request->layout, text);
	return output_file_close(&request->output, write_text(request->output.fd, text), error);
}

static bool run(struct request *request, const struct reading_options *options, GError **error)
{
	g_autoptr(Report) report = read_report(options->input, request, options, error);
	if (!report)
		return false;
	if (request->other) {
		g_autoptr(Report) other = read_report(request->other, request, options, error);
		if (!other)
			return false;
		report_subtract(report, other);
	}
	return sort_tables(report, request, error) && output_file_open(&request->output, error) &&
	       print(report, request, error);
}

bool report_print_syscalls(struct perfdata_file *file, const struct reading_options *options,
			   bool is_jsonl, const struct output_file *output, GError **error)
{
	struct request request = { .output = *output,
				   .layout.tables = 1U << TABLE_SYSCALLS,
				   .format = is_jsonl ? FORMAT_JSONL : FORMAT_TEXT };
	complete_layout(&request);
	struct reading_options counting = *options;
	counting.counts_only = true;
	counting.output_fd = output->fd;
	g_autoptr(Report) report = tally_file(file, &request, &counting, error);
	return report && sort_tables(report, &request, error) && print(report, &request, error);
}

int command_report(const struct invocation *invocation)
{
	g_auto(ReadingOptions) options = reading_defaults();
	struct request request = { .output.fd = STDOUT_FILENO };
	const struct flag_group groups[] = {
		{ NULL, report_flags, &request },
		{ 0 },
	};
	int status = reading_parse(invocation, &usage, groups, &request.output, &options);
	if (status == FLAGS_PARSED && request.other)
		status = reading_choose_input(&request.other, (char *[]){ NULL },
					      request.output.path, &usage);
	if (status != FLAGS_PARSED)
		return status;
	if (request.other && request.layout.tables & 1U << TABLE_PROCESSES)
		return usage_error(&usage, "--diff cannot match processes; try --by=thread");
	complete_layout(&request);
	options.wants_files = request.layout.tables & 1U << TABLE_FILES;
	options.counts_only = !(request.layout.tables & TREE_TABLES);
	if (request.layout.tables & 1U << TABLE_CALLERS && !request.callee)
		return usage_error(&usage, "name the function: --callers FUNCTION");
	if (request.layout.tables & TREE_TABLES && request.other)
		return usage_error(&usage,
				   "--diff cannot match trees or callers; try --table=paths");
	if (request.layout.tables & TREE_TABLES && request.grouping != BY_FUNCTION &&
	    request.grouping != BY_THREAD)
		return usage_error(&usage,
				   "the tree and the callers go only --by=function or --by=thread");

	g_autoptr(GError) error = NULL;
	if (run(&request, &options, &error))
		return 0;
	say("%s", error->message);
	return EXIT_FAILED;
}
