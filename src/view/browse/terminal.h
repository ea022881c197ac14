/* The browser on a terminal. This is the only part that needs ncurses. */
#pragma once

#include "view/browse/outline.h"

/* Whether there is a terminal to draw on, and a way to draw. It leaves the screen alone. */
bool terminal_check(GError **error);
/* Runs until the user quits. The outline must have a lane. */
bool terminal_browse(struct outline *outline, GError **error);
