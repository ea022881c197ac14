/* The flags for printing a recording line by line, and the printing: shared by `ptflow` and `ptflow
 * show`. */
#pragma once

#include "cli/output.h"
#include "cli/reading.h"
#include "view/view.h"

enum colour_choice { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };

struct display {
	const struct view *view;
	struct reading_options reading;
	struct output_file output;
	struct output_pipe pipe;
	enum colour_choice colour;
	enum wall_style wall_style;
	bool shows_durations, shows_whole_paths;
	bool unfolds, is_by_thread, shows_deltas, hides_time;
	/* The output is a pipe to a pager on a terminal. */
	bool is_paged;
};

/* Their target is a struct display. */
extern const struct flag display_flags[];

/* The defaults, with output to `fd` unless a flag names a file. */
struct display display_defaults(int fd);
void display_deinit(struct display *display);
typedef struct display Display;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Display, display_deinit)

/* Prints the recording, and its notes and gaps to standard error. Closes an opened output. */
bool display_show(const struct display *display, struct perfdata_file *file, GError **error);
