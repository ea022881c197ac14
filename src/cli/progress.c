#include "cli/progress.h"

#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_DRAW_US = 500000, REDRAW_US = 100000 };

static bool may_reach_terminal(int fd, const char *path)
{
	struct stat output;
	if (path && !g_str_equal(path, "-"))
		return !g_str_equal(path, "/dev/null") && !stat(path, &output) &&
		       !S_ISREG(output.st_mode);
	return isatty(fd) || fstat(fd, &output) || S_ISFIFO(output.st_mode) ||
	       S_ISSOCK(output.st_mode);
}

bool progress_start(struct progress *ret, int output_fd, const char *output_path)
{
	*ret = (struct progress){ .next_draw = g_get_monotonic_time() + FIRST_DRAW_US };
	return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
	       !may_reach_terminal(output_fd, output_path);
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
