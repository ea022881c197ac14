#include "view/browse/drawing.h"

#include "view/browse/words.h"
#include "view/event_words.h"

#include <curses.h>
#include <inttypes.h>
#include <wchar.h>

enum { PLAIN, SYSCALL_COLOUR, ERROR_COLOUR, GAP_COLOUR };
/* The indent starts again after so many levels, as the screen's width allows. */
enum { MIN_WRAP_DEPTH = 4, MAX_WRAP_DEPTH = 48 };

void drawing_start_colours(void)
{
	const char *refusal = g_getenv("NO_COLOR");
	if ((refusal && *refusal) || !has_colors() || start_color() == ERR ||
	    use_default_colors() == ERR)
		return;
	init_pair(SYSCALL_COLOUR, COLOR_CYAN, -1);
	init_pair(ERROR_COLOUR, COLOR_RED, -1);
	init_pair(GAP_COLOUR, COLOR_YELLOW, -1);
}

/* Draws from column `x` on, without the first `skipped` columns. Returns the column after it. */
static int draw_text(int y, int x, const char *text, int skipped)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	move(y, x);
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		wchar_t character = (wchar_t)g_utf8_get_char(at);
		int width = wcwidth(character);
		if (width < 0) {
			character = L'?';
			width = 1;
		}
		if (skipped > 0) {
			skipped -= width;
			continue;
		}
		if (x + width > COLS) {
			mvaddch(y, COLS - 1, '$');
			return COLS;
		}
		addnwstr(&character, 1);
		x += width;
	}
	return x;
}

void draw_line(int y, const char *text)
{
	move(y, 0);
	clrtoeol();
	draw_text(y, 0, text, 0);
}

static short colour_of(const struct node *node)
{
	if (node->has_failed)
		return ERROR_COLOUR;
	if (node->type == NODE_SYSCALL)
		return SYSCALL_COLOUR;
	return node->type == NODE_GAP || (node->holds_gap && !node->is_unfolded) ? GAP_COLOUR
										 : PLAIN;
}

static void draw_row(const struct browser *browser, int y, uint32_t row, uint32_t depth)
{
	const struct lane *lane = browser_lane(browser);
	const struct node *node = &lane->nodes[row];
	bool is_current = row == browser_viewport(browser)->cursor;
	g_autoptr(GString) text = g_string_new(NULL);
	node_append_columns(node, browser->outline->facts, text);
	g_string_append(text, is_current ? " > " : "   ");
	int x = draw_text(y, 0, text->str, 0);

	uint32_t wrap =
		(uint32_t)CLAMP((COLS - NODE_COLUMNS_WIDTH) / 4, MIN_WRAP_DEPTH, MAX_WRAP_DEPTH);
	g_string_truncate(text, 0);
	if (depth >= wrap)
		g_string_printf(text, "[%u] ", depth);
	const char *fold = !lane_has_children(lane, row) ? " " : node->is_unfolded ? "-" : "+";
	g_string_append_printf(text, "%*s%s ", (int)(2 * (depth % wrap)), "", fold);
	lane_append_label(lane, row, text);
	if (x < COLS)
		draw_text(y, x, text->str, browser->shift);
	attr_t highlight = browser->pane ? A_BOLD : A_REVERSE;
	mvchgat(y, 0, -1, is_current ? highlight : A_NORMAL, colour_of(node), NULL);
}

static void draw_heading(const struct browser *browser)
{
	const struct outline *outline = browser->outline;
	g_autoptr(GString) text = g_string_new("      time      took   ");
	thread_append_heading(browser_lane(browser)->thread, text);
	g_string_append_printf(text, "  thread %u of %u", browser->lane + 1, outline->lanes->len);
	if (outline->gap_count)
		g_string_append_printf(text, "  %" PRIu64 " gap%s", outline->gap_count,
				       outline->gap_count == 1 ? "" : "s");
	if (outline->hidden_calls)
		g_string_append_printf(text, "  %" PRIu64 " hidden", outline->hidden_calls);
	g_string_append(text, "  ?: help");
	draw_line(0, text->str);
	mvchgat(0, 0, -1, A_BOLD | A_UNDERLINE, PLAIN, NULL);
}

/* The frames around the cursor, of which the innermost are kept if not all fit. */
static void draw_path(const struct browser *browser)
{
	const struct lane *lane = browser_lane(browser);
	g_autoptr(GString) path = g_string_new(NULL);
	g_autoptr(GString) name = g_string_new(NULL);
	uint32_t frame = lane_caller(lane, browser_viewport(browser)->cursor);
	for (; frame != NO_NODE; frame = lane_caller(lane, frame)) {
		node_append_name(&lane->nodes[frame], g_string_truncate(name, 0));
		if (path->len && path->len + name->len + sizeof("... >  > ") > (size_t)COLS) {
			g_string_prepend(path, "... > ");
			break;
		}
		g_string_prepend(path, g_string_append(name, path->len ? " > " : "")->str);
	}
	draw_line(LINES - 1, path->str);
}

static void draw_pane(const struct browser *browser, int y)
{
	const struct pane *pane = browser->pane;
	g_autoptr(GString) text = g_string_new(NULL);
	pane_append_heading(pane, text);
	draw_line(y, text->str);
	mvchgat(y++, 0, -1, A_BOLD | A_UNDERLINE, PLAIN, NULL);
	for (int i = pane->top; i < (int)pane->rows->len && y < LINES - 1; i++, y++) {
		pane_append_columns(pane, i, g_string_truncate(text, 0));
		int x = draw_text(y, 0,
				  g_string_append(text, i == pane->cursor ? " > " : "   ")->str, 0);
		pane_append_label(pane, i, g_string_truncate(text, 0));
		if (x < COLS)
			draw_text(y, x, text->str, browser->shift);
		bool is_syscall = pane_row(pane, i)->node.label->kind == LABEL_SYSCALL;
		mvchgat(y, 0, -1, i == pane->cursor ? A_REVERSE : A_NORMAL,
			is_syscall ? SYSCALL_COLOUR : PLAIN, NULL);
	}
}

void draw_browser(const struct browser *browser)
{
	const struct lane *lane = browser_lane(browser);
	erase();
	draw_heading(browser);
	uint32_t row = browser_viewport(browser)->top;
	uint32_t depth = lane_depth(lane, row);
	for (int y = 1; y <= browser->height && y < LINES - 1; y++) {
		draw_row(browser, y, row, depth++);
		uint32_t next = lane_next_row(lane, row);
		if (next == NO_NODE)
			break;
		for (; row != lane->nodes[next].parent; row = lane->nodes[row].parent)
			depth--;
		row = next;
	}
	if (browser->pane && browser->height + 1 < LINES - 1)
		draw_pane(browser, browser->height + 1);
	if (browser->message)
		draw_line(LINES - 1, browser->message);
	else
		draw_path(browser);
	mvchgat(LINES - 1, 0, -1, A_BOLD, PLAIN, NULL);
}
