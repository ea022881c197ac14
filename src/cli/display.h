/* The flags for showing a recording, and the showing: shared by `ptflow` and `ptflow show`. */
#pragma once

#include "cli/flags.h"
#include "view/view.h"

struct display {
	const struct view *view;
	struct timeline_options timeline;
	struct flow_filter filter;
	bool shows_lines;
	unsigned jobs;
	const char *output_path; /* or NULL */
	int fd;
	/* The recorder has just said what the recording's notes say. */
	bool skips_recorder_notes;
};

/* Their target is a struct display. */
extern const struct flag display_flags[];

/* The defaults, with output to `fd` unless a flag names a file. */
struct display display_defaults(int fd);

bool display_open_output(struct display *display, GError **error);

/* Prints the recording, and its notes and gaps to standard error. Closes an opened output. */
bool display_show(const struct display *display, struct perfdata_file *file, GError **error);
