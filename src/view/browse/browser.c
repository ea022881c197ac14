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
				     .full_height = height,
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
	g_clear_pointer(&browser->pane, pane_destroy);
	g_free(browser->viewports);
	g_free(browser->pattern);
}

void browser_resize(struct browser *browser, int height)
{
	browser->full_height = height;
	browser->height = MAX(browser->pane ? height / 2 : height, 1);
	browser->pane_height = MAX(height - browser->height - 1, 1);
	if (browser->pane)
		pane_move(browser->pane, 0, browser->pane_height);
	follow_cursor(browser, true);
}

/* Of the pane's row, or else the tree's. NULL, with a message, if there is none. */
static const struct label *label_at_cursor(struct browser *browser)
{
	if (browser->pane)
		return pane_row(browser->pane, browser->pane->cursor)->node.label;
	const struct node *node = &browser_lane(browser)->nodes[browser_viewport(browser)->cursor];
	const struct label *label = outline_label_of(browser->outline, node);
	if (!label)
		browser->message = "This row is not one function or syscall";
	return label;
}

static void find(struct browser *browser, enum quarry quarry, bool is_backward)
{
	static const char *const misses[] = {
		[FIND_TEXT] = "Not found",
		[FIND_SYSCALL] = "No syscalls",
		[FIND_ERROR] = "No failed syscalls",
		[FIND_GAP] = "No gaps",
		[FIND_LABEL] = "Its calls are hidden: X shows all again",
	};
	if (quarry == FIND_TEXT && !browser->pattern) {
		browser->message = "Nothing to search for: press / first";
		return;
	}
	const struct query query = { quarry, browser->pattern ? browser->pattern : "", is_backward,
				     quarry == FIND_LABEL ? label_at_cursor(browser) : NULL };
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

static void hide(struct browser *browser, const struct label *label)
{
	if (!label)
		return;
	browser->message = outline_hide(browser->outline, label).kept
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

/* Takes `pane`, which may be NULL, in place of the open one. */
static void set_pane(struct browser *browser, struct pane *pane)
{
	g_clear_pointer(&browser->pane, pane_destroy);
	browser->pane = pane;
	browser_resize(browser, browser->full_height);
}

static void toggle_report(struct browser *browser)
{
	if (browser->pane && !browser->pane->callee) {
		set_pane(browser, NULL);
		return;
	}
	/* Without branches, only syscalls have a weight of their own. */
	enum pane_order order =
		browser->outline->facts->has_branches ? PANE_BY_SELF : PANE_BY_TOTAL;
	set_pane(browser, pane_create_report(browser->outline->merged, order));
	if (!browser->pane)
		browser->message = "No calls or syscalls";
}

static void show_callers(struct browser *browser, const struct label *label)
{
	if (!label)
		return;
	struct pane *pane = pane_create_callers(browser->outline->merged, label);
	if (pane)
		set_pane(browser, pane);
	else
		browser->message = "Not counted: there were too many call paths";
}

/* False if the command is the tree's. */
static bool do_in_pane(struct browser *browser, enum browser_command command)
{
	struct pane *pane = browser->pane;
	int rows = 0;
	switch (command) {
	case BROWSE_DOWN:
	case BROWSE_UP:
		rows = command == BROWSE_UP ? -1 : 1;
		break;
	case BROWSE_PAGE_DOWN:
	case BROWSE_PAGE_UP:
		rows = command == BROWSE_PAGE_UP ? -browser->pane_height : browser->pane_height;
		break;
	case BROWSE_FIRST:
	case BROWSE_LAST:
		rows = command == BROWSE_FIRST ? -pane->cursor : (int)pane->rows->len;
		break;
	case BROWSE_TOGGLE:
		find(browser, FIND_LABEL, false);
		break;
	case BROWSE_ENTER:
		pane_set_unfolded(pane, true);
		rows = pane_row(pane, pane->cursor)->is_unfolded;
		break;
	case BROWSE_LEAVE:
		if (!pane_set_unfolded(pane, false))
			pane_go_to_parent(pane);
		break;
	case BROWSE_PARENT:
		pane_go_to_parent(pane);
		break;
	case BROWSE_REORDER:
		pane_reorder(pane);
		break;
	default:
		return false;
	}
	pane_move(pane, rows, browser->pane_height);
	return true;
}

static void do_in_tree(struct browser *browser, enum browser_command command)
{
	struct lane *lane = browser_lane(browser);
	uint32_t *cursor = &browser_viewport(browser)->cursor;
	struct node *node = &lane->nodes[*cursor];
	bool has_children = lane_has_children(lane, *cursor);
	uint32_t outer = node->parent == NO_NODE ? *cursor : node->parent;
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
		hide(browser, label_at_cursor(browser));
		break;
	case BROWSE_UNHIDE:
		if (!outline_unhide(browser->outline))
			browser->message = "Nothing is hidden";
		break;
	case BROWSE_REPORT:
		toggle_report(browser);
		break;
	case BROWSE_CALLERS:
		show_callers(browser, label_at_cursor(browser));
		break;
	case BROWSE_REORDER:
		browser->message = "Only a pane can be sorted: r opens the report";
		break;
	case BROWSE_CLOSE_PANE:
		set_pane(browser, NULL);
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

void browser_do(struct browser *browser, enum browser_command command)
{
	browser->message = NULL;
	if (!browser->pane || !do_in_pane(browser, command))
		do_in_tree(browser, command);
}
