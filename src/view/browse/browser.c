#include "view/browse/browser.h"

#include "view/browse/hiding.h"

enum { SCROLL_COLUMNS = 20 };

/* Brings the cursor into sight: to the middle after a jump, or else to the nearer edge. */
static void follow_cursor(struct browser *browser, bool has_jumped)
{
	const struct lane *lane = browser_lane(browser);
	struct viewport *view = browser_viewport(browser);
	view->top = lane_row_of(lane, view->top);
	uint32_t lowest_top = lane_move(lane, view->cursor, 1 - browser->height);
	if (view->top < lowest_top || view->top > view->cursor)
		view->top = has_jumped ? lane_move(lane, view->cursor, -browser->height / 2)
				       : CLAMP(view->top, lowest_top, view->cursor);
	uint32_t last = lane_previous_row(lane, lane->count);
	uint32_t last_top = lane_move(lane, last, 1 - browser->height);
	view->top = MIN(view->top, last_top);
}

static void jump(struct browser *browser, struct position position)
{
	browser->lane = position.lane;
	lane_reveal(browser_lane(browser), position.node);
	browser_viewport(browser)->cursor = position.node;
	follow_cursor(browser, true);
}

void browser_init(struct browser *browser, struct outline *outline, int height)
{
	*browser = (struct browser){ .outline = outline,
				     .viewports = g_new0(struct viewport, outline->lanes->len),
				     .height = MAX(height, 1) };
	/* A thread that fits on the screen has nothing to gain from folds. */
	for (guint i = 0; i < outline->lanes->len; i++) {
		struct lane *lane = outline->lanes->pdata[i];
		if (lane->count <= (uint32_t)browser->height)
			lane_set_unfolded(lane, 0, lane->count, true);
	}
	struct position start = outline_start(outline);
	browser_lane(browser)->nodes[start.node].is_unfolded = true;
	jump(browser, start);
}

void browser_deinit(struct browser *browser)
{
	g_free(browser->viewports);
	g_free(browser->pattern);
}

void browser_resize(struct browser *browser, int height)
{
	browser->height = MAX(height, 1);
	follow_cursor(browser, false);
}

static void find(struct browser *browser, enum quarry quarry, bool is_backward)
{
	static const char *const misses[] = {
		[FIND_TEXT] = "Not found",
		[FIND_SYSCALL] = "No syscalls",
		[FIND_ERROR] = "No failed syscalls",
		[FIND_GAP] = "No gaps",
	};
	if (quarry == FIND_TEXT && !browser->pattern) {
		browser->message = "Nothing to search for: press / first";
		return;
	}
	const struct query query = { quarry, browser->pattern ? browser->pattern : "",
				     is_backward };
	struct position position = { browser->lane, browser_viewport(browser)->cursor };
	enum find_result result = outline_find(browser->outline, &query, &position);
	if (result == FOUND_NOTHING) {
		browser->message = misses[quarry];
		return;
	}
	if (result == FOUND_AFTER_WRAPPING)
		browser->message = is_backward ? "Went on from the end" : "Went on from the start";
	else if (position.lane != browser->lane)
		browser->message = "Went on in another thread";
	jump(browser, position);
}

void browser_search(struct browser *browser, const char *pattern)
{
	if (*pattern) {
		g_free(browser->pattern);
		browser->pattern = g_strdup(pattern);
	}
	browser_do(browser, BROWSE_NEXT_MATCH);
}

static void go_to_slowest(struct browser *browser, uint32_t parent)
{
	const struct lane *lane = browser_lane(browser);
	uint32_t child = lane_slowest_child(lane, parent, browser->outline->facts);
	if (child == NO_NODE) {
		browser->message = parent == NO_NODE || lane_has_children(lane, parent)
					   ? "Nothing in there was measured"
					   : "No children: C goes to the slowest sibling";
		return;
	}
	if (!lane->nodes[child].is_measured)
		browser->message = "Not measured itself: chosen by the sum of what is inside";
	jump(browser, (struct position){ browser->lane, child });
}

static void switch_thread(struct browser *browser, bool is_backward)
{
	uint32_t count = browser->outline->lanes->len;
	if (count == 1)
		browser->message = "No other thread";
	browser->lane = (browser->lane + (is_backward ? count - 1 : 1)) % count;
}

/* A run of calls of one function stands for it. NULL for anything else that is no named call. */
static const struct function *function_at_cursor(const struct browser *browser)
{
	const struct node *node = &browser_lane(browser)->nodes[browser_viewport(browser)->cursor];
	while (node->type == NODE_RUN && node->run.period == 1)
		node++;
	return node->has_function ? node->function : NULL;
}

static void hide(struct browser *browser, const struct function *function)
{
	if (!function) {
		browser->message = "Only a named function can be hidden";
		return;
	}
	browser->message = outline_hide(browser->outline, function).kept
				   ? "Outermost calls, and calls with a gap, stay"
				   : "Hidden in every thread: X shows all again";
	for (guint i = 0; i < browser->outline->lanes->len; i++) {
		struct viewport *view = &browser->viewports[i];
		view->cursor = lane_row_of(browser->outline->lanes->pdata[i], view->cursor);
	}
}

static void scroll(struct browser *browser, int rows)
{
	struct viewport *view = browser_viewport(browser);
	view->top = lane_move(browser_lane(browser), view->top, rows);
	view->cursor = lane_move(browser_lane(browser), view->cursor, rows);
}

void browser_do(struct browser *browser, enum browser_command command)
{
	struct lane *lane = browser_lane(browser);
	uint32_t *cursor = &browser_viewport(browser)->cursor;
	struct node *node = &lane->nodes[*cursor];
	bool has_children = lane_has_children(lane, *cursor);
	uint32_t outer = node->parent == NO_NODE ? *cursor : node->parent;
	browser->message = NULL;
	switch (command) {
	case BROWSE_DOWN:
	case BROWSE_UP:
		*cursor = lane_move(lane, *cursor, command == BROWSE_UP ? -1 : 1);
		break;
	case BROWSE_PAGE_DOWN:
	case BROWSE_PAGE_UP:
		scroll(browser, command == BROWSE_PAGE_UP ? -browser->height : browser->height);
		break;
	case BROWSE_FIRST:
	case BROWSE_LAST:
		*cursor = command == BROWSE_FIRST ? 0 : lane_previous_row(lane, lane->count);
		break;
	case BROWSE_TOGGLE:
		node->is_unfolded = !node->is_unfolded;
		break;
	case BROWSE_ENTER:
		if (has_children && node->is_unfolded)
			*cursor = lane_next_row(lane, *cursor);
		node->is_unfolded = true;
		break;
	case BROWSE_LEAVE:
		if (has_children && node->is_unfolded)
			node->is_unfolded = false;
		else
			*cursor = outer;
		break;
	case BROWSE_PARENT:
		*cursor = outer;
		break;
	case BROWSE_UNFOLD_ALL:
	case BROWSE_FOLD_ALL:
		lane_set_unfolded(lane, *cursor, node->end, command == BROWSE_UNFOLD_ALL);
		break;
	case BROWSE_NEXT_MATCH:
	case BROWSE_PREVIOUS_MATCH:
		find(browser, FIND_TEXT, command == BROWSE_PREVIOUS_MATCH);
		break;
	case BROWSE_NEXT_SYSCALL:
	case BROWSE_PREVIOUS_SYSCALL:
		find(browser, FIND_SYSCALL, command == BROWSE_PREVIOUS_SYSCALL);
		break;
	case BROWSE_NEXT_ERROR:
	case BROWSE_PREVIOUS_ERROR:
		find(browser, FIND_ERROR, command == BROWSE_PREVIOUS_ERROR);
		break;
	case BROWSE_NEXT_GAP:
		find(browser, FIND_GAP, false);
		break;
	case BROWSE_SLOWEST_CHILD:
	case BROWSE_SLOWEST_SIBLING:
		go_to_slowest(browser, command == BROWSE_SLOWEST_CHILD ? *cursor : node->parent);
		break;
	case BROWSE_NEXT_THREAD:
	case BROWSE_PREVIOUS_THREAD:
		switch_thread(browser, command == BROWSE_PREVIOUS_THREAD);
		break;
	case BROWSE_HIDE:
		hide(browser, function_at_cursor(browser));
		break;
	case BROWSE_UNHIDE:
		if (!outline_unhide(browser->outline))
			browser->message = "Nothing is hidden";
		break;
	case BROWSE_SCROLL_RIGHT:
		browser->shift += SCROLL_COLUMNS;
		break;
	case BROWSE_SCROLL_LEFT:
		browser->shift = MAX(browser->shift - SCROLL_COLUMNS, 0);
		break;
	}
	follow_cursor(browser, false);
}
