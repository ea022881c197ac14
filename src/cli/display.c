#include "cli/display.h"

#include "symbols/debug_server.h"
#include "view/gap_words.h"
#include "view/printer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Beyond this, the one thread that keeps the call stacks cannot feed the others. */
enum { MAX_DEFAULT_JOBS = 8, MAX_JOBS = 256 };

static bool set_format(void *target, const char *value, GError **error)
{
	const struct view *const views[] = { &tree_view, &callindent_view, &jsonl_view };
	const char *names[G_N_ELEMENTS(views) + 1] = { 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		names[i] = views[i]->name;
	size_t choice;
	if (!flag_parse_choice(value, names, &choice, error))
		return false;
	((struct display *)target)->view = views[choice];
	return true;
}

static bool set_decoder(void *target, const char *value, GError **error)
{
	static const char *const names[] = {
		[DECODER_FAST] = "fast", [DECODER_LIBIPT] = "libipt", NULL
	};
	size_t choice;
	if (!flag_parse_choice(value, names, &choice, error))
		return false;
	((struct display *)target)->timeline.decoder = (enum decoder_method)choice;
	return true;
}

static bool set_names(void *target, const char *value, GError **error)
{
	static const char *const names[] = {
		[NAME_SHORT] = "short", [NAME_FULL] = "full", [NAME_RAW] = "raw", NULL
	};
	size_t choice;
	if (!flag_parse_choice(value, names, &choice, error))
		return false;
	((struct display *)target)->timeline.binaries.name_style = (enum name_style)choice;
	return true;
}

static bool set_jobs(void *target, const char *value, GError **error)
{
	uint64_t jobs;
	if (!flag_parse_number(value, 1, MAX_JOBS, &jobs, error))
		return false;
	((struct display *)target)->jobs = (unsigned)jobs;
	return true;
}

const struct flag display_flags[] = {
	{ "output", 'o', "FILE", "print the trace to FILE", flag_set_text,
	  offsetof(struct display, output_path) },
	{ "format", 0, "NAME", "tree (the default), callindent or jsonl", set_format },
	{ "names", 0, "STYLE", "C++ and Rust names: short (the default), full or raw", set_names },
	{ "lines", 0, NULL, "show where each call was made, as file:line", flag_set_true,
	  offsetof(struct display, shows_lines) },
	{ "inline", 0, NULL, "show inlined functions as frames", flag_set_true,
	  offsetof(struct display, timeline.reports_inlining) },
	{ "symfs", 0, "DIR", "look for the recorded files under DIR", flag_set_folder,
	  offsetof(struct display, timeline.binaries.symfs) },
	{ "decoder", 0, "NAME", "fast (the default), or libipt alone", set_decoder },
	{ "jobs", 'j', "N", "decode and format with N threads", set_jobs },
	{ 0 },
};

static void warn(const char *message)
{
	say("%s", message);
}

struct display display_defaults(int fd)
{
	return (struct display){
		.view = &tree_view,
		.jobs = MIN(g_get_num_processors(), MAX_DEFAULT_JOBS),
		.fd = fd,
		.timeline.binaries.warn = warn,
	};
}

static bool fail_to_write(const struct display *display, int code, GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "cannot write %s: %s",
		    display->output_path ? display->output_path : "the trace", g_strerror(code));
	return false;
}

bool display_open_output(struct display *display, GError **error)
{
	if (!g_strcmp0(display->output_path, "-")) {
		display->output_path = NULL;
		display->fd = STDOUT_FILENO;
	}
	if (display->output_path)
		display->fd =
			open(display->output_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return display->fd >= 0 || fail_to_write(display, errno, error);
}

static void say_all(const GPtrArray *lines, guint first)
{
	for (guint i = first; i < lines->len; i++)
		say("%s", (const char *)lines->pdata[i]);
}

bool display_show(const struct display *display, struct perfdata_file *file, GError **error)
{
	g_autoptr(DebugServer) debug_server = debug_server_create();
	struct timeline_options reading = display->timeline;
	reading.binaries.debug_server = debug_server;
	g_autoptr(TaskPool) pool = task_pool_create(display->jobs);
	g_autoptr(Timeline) timeline = timeline_create(file, &reading, pool, error);
	if (!timeline)
		return false;
	const struct timeline_facts *facts = timeline_facts(timeline);
	say_all(facts->notes, display->skips_recorder_notes ? file->metadata.notes->len : 0);

	if (display->filter.cgroups && !facts->has_cgroups) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
			    "%s names no cgroups; record with --all-cgroups", file->name);
		return false;
	}

	struct flow_options options = {
		.wants_raw = display->view->wants_raw,
		.filter = display->filter,
		.wants_lines = display->shows_lines,
		.wants_inlined = display->timeline.reports_inlining,
	};
	char *recorded_from[] = { file->metadata.from, NULL };
	if (!options.filter.from && recorded_from[0]) {
		options.filter.from = recorded_from;
		options.filter.from_count = file->metadata.from_count;
		options.filter.keeps_callers = facts->counts_instructions;
	}
	options.filter.renumbers = display->view->renumbers;
	g_autoptr(Flow) flow = flow_create(timeline, &options);
	int code = print_flow(flow, facts, display->view, pool, display->fd);
	if (display->output_path && close(display->fd) && !code)
		code = errno;
	/* Whoever closed the pipe has seen enough. */
	if (code)
		return code == EPIPE || fail_to_write(display, code, error);

	g_autoptr(GPtrArray) summary = gap_totals_summarise(flow_gap_totals(flow), facts);
	flow_list_source_problems(flow, summary);
	say_all(summary, 0);
	g_autofree char *miss = flow_explain_miss(flow);
	if (miss)
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "--from: %s%s", miss,
			    facts->has_branches
				    ? ""
				    : "; this engine sees only functions that make a syscall");
	return !miss;
}
