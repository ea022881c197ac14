/* Stands in for terminal.c in a build without ncurses. */
#include "view/browse/terminal.h"

bool terminal_check(GError **error)
{
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
		    "this ptflow was built without ncursesw, which browse needs; install "
		    "libncurses-dev and build again, or use 'ptflow show'");
	return false;
}

bool terminal_browse(G_GNUC_UNUSED struct outline *outline, GError **error)
{
	return terminal_check(error);
}
