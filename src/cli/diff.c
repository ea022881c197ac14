#include "cli/filter_flags.h"
#include "cli/reading.h"
#include "perfdata/format.h"
#include "view/diff/node_words.h"
#include "view/diff/print.h"
#include "view/diff/run_reader.h"
#include "view/printer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* As diff(1) has them. */
enum { EXIT_SAME, EXIT_DIFFERENT, EXIT_TROUBLE };
enum { DEFAULT_TOP = 4 };

static const struct usage usage = {
	.command = "ptflow diff",
	.synopsis = "Usage: ptflow diff [OPTIONS] GOOD BAD\n"
		    "\n"
		    "Shows where two recorded runs first part, and what only one of them did.\n"
		    "Addresses, ids, times, thread order and loop counts make no difference.\n"
		    "Exits with 0 if they are the same, 1 if not, and 2 if it cannot tell.\n"
		    "If no operand is a recording, ptflow traces the program diff instead.\n",
	.examples = "  ptflow diff good.data bad.data\n"
		    "  ptflow diff --failed --top=all good.data bad.data\n",
};

static const char *const formats[] = { "text", "jsonl", NULL };

struct request {
	struct output_file output;
	enum { FORMAT_TEXT, FORMAT_JSONL } format;
	uint64_t top;
	bool counts_all;
	const char *paths[RUNS];
};

static const struct flag diff_flags[] = {
	{ "output", 'o', "FILE", "print the differences to FILE", flag_set_text,
	  offsetof(struct request, output.path) },
	{ "format", 0, "NAME", "text (the default) or jsonl", NULL,
	  offsetof(struct request, format), formats },
	{ "top", 0, "N", "list N differences of each run, or all", flag_set_count_or_all,
	  offsetof(struct request, top) },
	{ "all", 0, NULL, "count minor differences too, as in numbers or input", flag_set_true,
	  offsetof(struct request, counts_all) },
	{ 0 },
};

static bool names_recording(const char *word)
{
	if (g_str_has_suffix(word, ".data") && access(word, F_OK))
		return true;
	/* Opening a pipe would disturb it. */
	if (!g_file_test(word, G_FILE_TEST_IS_REGULAR))
		return false;
	char magic[sizeof(PERFDATA_MAGIC)] = "";
	int fd = open(word, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return g_str_has_suffix(word, ".data");
	bool is_read = read(fd, magic, sizeof(magic) - 1) > 0;
	close(fd);
	return is_read && g_str_equal(magic, PERFDATA_MAGIC);
}

static bool is_for_us(const struct invocation *invocation)
{
	for (int i = 1; i < invocation->count; i++) {
		const char *word = invocation->arguments[i];
		if (g_str_equal(word, "--help") || g_str_equal(word, "-h") || names_recording(word))
			return true;
	}
	return invocation->count == 1;
}

static void note_holes(const struct joint_tree *tree, struct perfdata_file *const files[RUNS],
		       struct diff_layout *layout)
{
	guint earlier = layout->notes->len;
	for (enum run run = 0; run < RUNS; run++) {
		const struct perfdata_file *file = files[run];
		if (tree->gaps[run])
			g_ptr_array_add(layout->notes,
					g_strdup_printf("The %s recording has gaps (%" PRIu64
							"); what it seems to lack may lie in one.",
							run_name(run), tree->gaps[run]));
		else if (file->is_cut_short || file->may_be_cut_short || file->damage_offset)
			g_ptr_array_add(
				layout->notes,
				g_strdup_printf("The %s recording lacks its end.", run_name(run)));
	}
	if (tree->is_full)
		g_ptr_array_add(
			layout->notes,
			g_strdup("The runs are too varied to compare in full, so what one "
				 "seems to lack may be left out; narrow them with --from."));
	if (!tree->visited[RUN_GOOD]->len && !tree->visited[RUN_BAD]->len)
		g_ptr_array_add(layout->notes, g_strdup("There was nothing to compare."));
	layout->is_incomplete = layout->notes->len > earlier;
}

/* These leave `is_incomplete` alone, since they hide no part of either run. */
static void note_unlike(const struct timeline_facts *good, const struct timeline_facts *bad,
			GPtrArray *notes)
{
	if (good->has_branches != bad->has_branches)
		g_ptr_array_add(notes, g_strdup("Only one recording has every call, so only "
						"syscalls, signals and exits were compared."));
	if (good->has_syscalls != bad->has_syscalls)
		g_ptr_array_add(notes, g_strdup("Only one recording has syscalls, so they were "
						"not compared."));
}

static int print(const struct findings *findings, const struct diff_layout *layout,
		 struct request *request, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	(request->format == FORMAT_JSONL ? diff_append_jsonl : diff_append_text)(findings, layout,
										 text);
	if (!output_file_open(&request->output, error) ||
	    !output_file_close(&request->output, write_text(request->output.fd, text), error))
		return EXIT_TROUBLE;
	if (findings_differ(findings))
		return EXIT_DIFFERENT;
	return layout->is_incomplete ? EXIT_TROUBLE : EXIT_SAME;
}

static int compare(struct perfdata_file *const files[RUNS], struct request *request,
		   const struct reading_options *options, GError **error)
{
	g_auto(Reading) good = { 0 };
	g_auto(Reading) bad = { 0 };
	if (!reading_open(&good, options, files[RUN_GOOD], error) ||
	    !reading_open(&bad, options, files[RUN_BAD], error))
		return EXIT_TROUBLE;
	const struct common_ground common = { good.facts->has_branches && bad.facts->has_branches,
					      good.facts->has_syscalls && bad.facts->has_syscalls };
	if (!common.has_calls && !common.has_syscalls) {
		command_fail(error, "one recording has only calls and the other only syscalls; "
				    "record both in the same way");
		return EXIT_TROUBLE;
	}
	g_autoptr(JointTree) tree = joint_tree_create();
	joint_tree_read_run(tree, RUN_GOOD, good.flow, options->filter.from, common);
	joint_tree_read_run(tree, RUN_BAD, bad.flow, options->filter.from, common);
	/* That only one run reached --from is a difference, and no error. */
	g_autoptr(GError) other_error = NULL;
	bool is_good_read = reading_conclude(&good, error);
	bool is_bad_read = reading_conclude(&bad, is_good_read ? error : &other_error);
	if ((!is_good_read && !is_bad_read) || flow_excess(good.flow) || flow_excess(bad.flow))
		return EXIT_TROUBLE;

	bool is_whole = common.has_syscalls && tree->endings[RUN_GOOD] && tree->endings[RUN_BAD] &&
			!flow_filter_is_selective(&options->filter) &&
			!files[RUN_GOOD]->metadata.from;
	enum strictness strictness = is_whole ? COUNT_CONSEQUENCES : COUNT_CODE;
	if (good.facts->has_branches != bad.facts->has_branches)
		strictness = COUNT_EFFECTS;
	g_auto(Findings) findings;
	findings_init(&findings, tree, request->counts_all ? COUNT_ALL : strictness);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	struct diff_layout layout = { .top = request->top, .notes = notes };
	note_unlike(good.facts, bad.facts, notes);
	note_holes(tree, files, &layout);
	if (*error)
		say("%s", (*error)->message);
	g_clear_error(error);
	return print(&findings, &layout, request, error);
}

static int parse(const struct invocation *invocation, struct request *request,
		 struct reading_options *options)
{
	const struct flag_group groups[] = {
		{ "Options", diff_flags, request },
		{ NULL, reading_flags, options },
		{ "Filters", filter_scope_flags, &options->filter },
		{ NULL, filter_flags, &options->filter },
		{ 0 },
	};
	char **operands;
	int status = flags_parse(invocation, &usage, groups, &operands);
	if (status != FLAGS_PARSED)
		return status;
	if (g_strv_length(operands) != RUNS)
		return usage_error(&usage,
				   "name two recordings: the good run's, then the bad one's");
	options->output_path = request->output.path;
	for (enum run run = 0; run < RUNS && status == FLAGS_PARSED; run++)
		status = reading_choose_input(&request->paths[run],
					      (char *[]){ operands[run], NULL },
					      request->output.path, &usage);
	if (!request->top)
		request->top = request->format == FORMAT_JSONL ? UINT64_MAX : DEFAULT_TOP;
	return status;
}

int command_diff(const struct invocation *invocation)
{
	if (!is_for_us(invocation))
		return command_trace(&(struct invocation){ invocation->all, invocation->count + 1,
							   invocation->all });
	g_auto(ReadingOptions) options = reading_defaults();
	struct request request = { .output.fd = STDOUT_FILENO };
	int status = parse(invocation, &request, &options);
	if (status != FLAGS_PARSED)
		return status;
	options.offers_lines = true;

	g_autoptr(GError) error = NULL;
	g_autoptr(PerfdataFile) good = reading_open_file(request.paths[RUN_GOOD], &error);
	g_autoptr(PerfdataFile) bad =
		good ? reading_open_file(request.paths[RUN_BAD], &error) : NULL;
	status = bad ? compare((struct perfdata_file *[]){ good, bad }, &request, &options, &error)
		     : EXIT_TROUBLE;
	if (error)
		say("%s", error->message);
	return status;
}
