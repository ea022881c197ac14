/* A browser on the ncurses screen: a heading, the rows, perhaps a pane, and a status line. */
#pragma once

#include "view/browse/browser.h"

/* The screen's lines that hold no row. */
enum { DRAWING_MARGIN = 2 };

/* Heeds NO_COLOR. */
void drawing_start_colours(void);
void draw_browser(const struct browser *browser);
/* Replaces a line with as much of the UTF-8 text as fits. */
void draw_line(int y, const char *text);
