/* The browser's state, and the commands that change it. Independent of the terminal. */
#pragma once

#include "view/browse/navigation.h"
#include "view/browse/pane.h"

enum browser_command {
	BROWSE_DOWN,
	BROWSE_UP,
	BROWSE_PAGE_DOWN,
	BROWSE_PAGE_UP,
	BROWSE_FIRST,
	BROWSE_LAST,
	BROWSE_TOGGLE,
	BROWSE_ENTER,
	BROWSE_LEAVE,
	BROWSE_PARENT,
	BROWSE_UNFOLD_ALL,
	BROWSE_FOLD_ALL,
	BROWSE_NEXT_MATCH,
	BROWSE_PREVIOUS_MATCH,
	BROWSE_NEXT_SYSCALL,
	BROWSE_PREVIOUS_SYSCALL,
	BROWSE_NEXT_ERROR,
	BROWSE_PREVIOUS_ERROR,
	BROWSE_NEXT_GAP,
	BROWSE_SLOWEST_CHILD,
	BROWSE_SLOWEST_SIBLING,
	BROWSE_NEXT_THREAD,
	BROWSE_PREVIOUS_THREAD,
	BROWSE_HIDE,
	BROWSE_UNHIDE,
	BROWSE_REPORT,
	BROWSE_CALLERS,
	BROWSE_REORDER,
	BROWSE_CLOSE_PANE,
	BROWSE_SCROLL_RIGHT,
	BROWSE_SCROLL_LEFT,
};

/* Two rows of a lane. */
struct viewport {
	uint32_t top, cursor;
};

struct browser {
	struct outline *outline;
	uint32_t lane;
	struct viewport *viewports; /* one for each lane */
	/* NULL if none is open. It takes the commands that it has a use for. */
	struct pane *pane;
	/* In rows: of both together, with the pane's heading; of the tree; and of the pane. */
	int full_height, height, pane_height;
	/* Columns of the labels that are scrolled out of sight. */
	int shift;
	char *pattern;
	/* The outcome of the last command, or NULL. */
	const char *message;
};

/* The outline must have a lane. */
void browser_init(struct browser *browser, struct outline *outline, int height);
void browser_deinit(struct browser *browser);
void browser_resize(struct browser *browser, int height);
void browser_do(struct browser *browser, enum browser_command command);
/* Goes to the next match. An empty pattern stands for the last one. */
void browser_search(struct browser *browser, const char *pattern);

static inline struct lane *browser_lane(const struct browser *browser)
{
	return browser->outline->lanes->pdata[browser->lane];
}

static inline struct viewport *browser_viewport(const struct browser *browser)
{
	return &browser->viewports[browser->lane];
}
