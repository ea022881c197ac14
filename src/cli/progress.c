#include "cli/progress.h"

#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_DRAW_US = 500000, REDRAW_US = 100000 };

bool progress_start(struct progress *ret, int output_fd)
{
	*ret = (struct progress){ .next_draw = g_get_monotonic_time() + FIRST_DRAW_US };
	struct stat output;
	return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
	       !isatty(output_fd) && !fstat(output_fd, &output) && !S_ISFIFO(output.st_mode) &&
	       !S_ISSOCK(output.st_mode);
}

void progress_update(double fraction, void *context)
{
	static const char bar[] = "##############################";
	const int width = sizeof(bar) - 1;
	struct progress *progress = context;
	int64_t now = g_get_monotonic_time();
	if (fraction >= 1) {
		if (progress->is_drawn)
			fputs("\033[K", stderr);
		progress->is_drawn = false;
	} else if (now >= progress->next_draw) {
		fprintf(stderr, "ptflow: [%-*.*s] %2d%%\r", width, (int)(fraction * width), bar,
			(int)(fraction * 100));
		*progress = (struct progress){ now + REDRAW_US, true };
	}
}
