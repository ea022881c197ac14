#include "cli/display.h"

#include "perfdata/file.h"
#include "perfdata/write_failure.h"
#include "view/by_thread.h"
#include "view/event_words.h"
#include "view/slow_words.h"

#include <unistd.h>

static bool set_format(void *target, const char *value, GError **error)
{
	const struct view *const views[] = { &tree_view, &flat_view, &callindent_view,
					     &jsonl_view };
	const char *names[G_N_ELEMENTS(views) + 1] = { 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		names[i] = views[i]->name;
	size_t choice;
	if (!flag_parse_choice(value, names, &choice, error))
		return false;
	((struct display *)target)->view = views[choice];
	return true;
}

static bool add_hex_strings(void *target, G_GNUC_UNUSED const char *value,
			    G_GNUC_UNUSED GError **error)
{
	enum syscall_hex_strings *which = target;
	*which = *which ? SYSCALL_HEX_ALWAYS : SYSCALL_HEX_IF_BINARY;
	return true;
}

static const char *const colours[] = {
	[COLOUR_AUTO] = "auto", [COLOUR_ALWAYS] = "always", [COLOUR_NEVER] = "never", NULL
};

static const char *const wall_styles[] = {
	[WALL_NONE] = "none", [WALL_DAY] = "day", [WALL_UNIX] = "unix", NULL
};

const struct flag display_flags[] = {
	{ "output", 'o', "FILE", "print the trace to FILE, or to '|COMMAND'", flag_set_text,
	  offsetof(struct display, output.path) },
	{ "format", 0, "NAME", "tree (the default), flat, callindent or jsonl", set_format },
	{ "unfold", 0, NULL, "show every frame, syscall and repeat", flag_set_true,
	  offsetof(struct display, unfolds) },
	{ "by-thread", 0, NULL, "print one thread after another", flag_set_true,
	  offsetof(struct display, is_by_thread) },
	{ "deltatime", 'r', NULL, "show the time since the thread's previous line", flag_set_true,
	  offsetof(struct display, shows_deltas) },
	{ "timestamps", 0, "STYLE", "the time of day: none (the default), day (-tt) or unix (-ttt)",
	  NULL, offsetof(struct display, wall_style), wall_styles },
	{ "syscall-times", 'T', NULL, "with --format=flat, show how long each syscall took",
	  flag_set_true, offsetof(struct display, shows_durations) },
	{ "stack-traces", 'k', NULL,
	  "with --format=flat, show the call path and not just the caller", flag_set_true,
	  offsetof(struct display, shows_whole_paths) },
	{ "strings-in-hex", 'x', NULL, "show strings that are not ASCII text in hex; -xx, all",
	  add_hex_strings, offsetof(struct display, reading.filter.hex_strings) },
	{ "no-time", 0, NULL, "leave times out of the tree, as for a diff", flag_set_true,
	  offsetof(struct display, hides_time) },
	{ "color", 0, "WHEN", "auto (on a terminal; the default), always or never", NULL,
	  offsetof(struct display, colour), colours },
	{ 0 },
};

struct display display_defaults(int fd)
{
	return (struct display){ .view = &tree_view,
				 .reading = reading_defaults(),
				 .output.fd = fd };
}

void display_deinit(struct display *display)
{
	output_pipe_finish(&display->pipe);
	reading_options_deinit(&display->reading);
}

static bool wants_colour(const struct display *display)
{
	if (display->colour != COLOUR_AUTO)
		return display->colour == COLOUR_ALWAYS;
	const char *refusal = g_getenv("NO_COLOR");
	return !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
	       (display->is_paged || isatty(display->output.fd));
}

/* The formats that copy another tool's layout have no room for it. Returns as write_text(). */
static int print_slow_calls(const struct reading *reading, const struct print_job *job)
{
	struct view_context context = job->context;
	context.start_time = reading->start_time;
	g_autoptr(GString) text = g_string_new(NULL);
	if (job->view == &jsonl_view)
		slow_calls_append_jsonl(reading->slow_calls, &context, text);
	else
		slow_calls_append_text(reading->slow_calls, &context, text);
	bool has_room = job->view == &jsonl_view || job->view == &tree_view;
	return write_text(has_room ? job->fd : STDERR_FILENO, text);
}

/* `code_ret` is as print_flow() returns it. */
static bool print(const struct display *display, const struct reading *reading,
		  struct wall_time wall, void *state, int *code_ret, GError **error)
{
	g_autoptr(GHashTable) line_times =
		display->shows_deltas ? g_hash_table_new_full(NULL, NULL, NULL, g_free) : NULL;
	bool folds = display->view == &tree_view && !display->unfolds;
	const struct timeline_facts *facts = reading->facts;
	struct flow_filter filter = display->reading.filter;
	if (!filter.from && reading->recorded_from[0])
		filter.from = (char **)reading->recorded_from;
	bool is_one_thread = filter.tids && filter.tids->len == 1 && !filter.pids;
	const struct print_job job = {
		.view = display->view,
		.context = { .facts = facts,
			     .has_colour = wants_colour(display),
			     .hides_time = display->hides_time,
			     .labels_threads = facts->has_several_threads && !is_one_thread &&
					       !display->is_by_thread,
			     .shows_paths = folds && facts->has_stacks && !facts->has_branches,
			     .line_times = line_times,
			     .wall = wall,
			     .shows_durations = display->shows_durations,
			     .shows_whole_paths = display->shows_whole_paths,
			     .state = state },
		.folds_under = folds ? &filter : NULL,
		.pool = reading->pool,
		.fd = display->output.fd,
	};
	*code_ret = reading->slow_calls ? print_slow_calls(reading, &job) : 0;
	if (*code_ret)
		return true;
	if (!display->is_by_thread) {
		*code_ret = print_flow(reading->flow, &job);
		return true;
	}
	int spill_fd = perfdata_create_temporary(error);
	if (spill_fd < 0)
		return false;
	bool spill_failed = false;
	*code_ret = print_flow_by_thread(reading->flow, &job, spill_fd, &spill_failed);
	close(spill_fd);
	g_autofree char *name = g_strdup_printf("--by-thread's text in %s", g_get_tmp_dir());
	return !spill_failed ||
	       write_failure_set(error, name, *code_ret, "set TMPDIR to another folder");
}

bool display_show(const struct display *display, struct perfdata_file *file, GError **error)
{
	struct reading_options options = display->reading;
	options.output_fd = display->output.fd;
	options.wants_raw = display->view->wants_raw;
	options.replaces_tail_callers = display->view->replaces_tail_callers;
	options.renumbers = display->view->renumbers;
	if (display->view->shows_off_cpu && !(display->hides_time && display->view == &tree_view))
		options.least_off_cpu = LEAST_OFF_CPU;
	g_auto(Reading) reading = { 0 };
	if (!reading_open(&reading, &options, file, error))
		return false;
	struct wall_time wall = { display->wall_style };
	const struct extension_start *start = &file->metadata.start;
	if (wall.style && (!start->since_1970 || !reading.facts->is_timed))
		return command_fail(error,
				    "%s has no time of day, which -tt and -ttt need; record it "
				    "with this ptflow",
				    file->name);
	if (wall.style)
		wall.offset = start->since_1970 - start->time;

	int code;
	void *state = display->view->create_state ? display->view->create_state() : NULL;
	bool is_printed = print(display, &reading, wall, state, &code, error);
	if (state)
		display->view->destroy_state(state);
	if (!is_printed)
		return false;
	/* Whoever closed the pipe has seen enough. */
	return output_file_close(&display->output, code, error) &&
	       (code || reading_conclude(&reading, error));
}
