#include "cli/display.h"

#include "view/printer.h"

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

const struct flag display_flags[] = {
	{ "output", 'o', "FILE", "print the trace to FILE", flag_set_text,
	  offsetof(struct display, output.path) },
	{ "format", 0, "NAME", "tree (the default), callindent or jsonl", set_format },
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
	reading_options_deinit(&display->reading);
}

bool display_show(const struct display *display, struct perfdata_file *file, GError **error)
{
	struct reading_options options = display->reading;
	options.wants_raw = display->view->wants_raw;
	options.renumbers = display->view->renumbers;
	g_auto(Reading) reading = { 0 };
	if (!reading_open(&reading, &options, file, error))
		return false;
	int code = print_flow(reading.flow, reading.facts, display->view, reading.pool,
			      display->output.fd);
	/* Whoever closed the pipe has seen enough. */
	return output_file_close(&display->output, code, error) &&
	       (code || reading_conclude(&reading, error));
}
