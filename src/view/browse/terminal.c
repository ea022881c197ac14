#include "view/browse/terminal.h"

#include "view/browse/drawing.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <unistd.h>

enum { ESCAPE = 27, RUBOUT = 127, ESCAPE_DELAY_MS = 50 };

static const struct {
	int keys[3];
	enum browser_command command;
} bindings[] = {
	{ { 'j', KEY_DOWN }, BROWSE_DOWN },
	{ { 'k', KEY_UP }, BROWSE_UP },
	{ { 'f', KEY_NPAGE }, BROWSE_PAGE_DOWN },
	{ { 'b', KEY_PPAGE }, BROWSE_PAGE_UP },
	{ { 'g', KEY_HOME }, BROWSE_FIRST },
	{ { 'G', KEY_END }, BROWSE_LAST },
	{ { '\n', ' ', KEY_ENTER }, BROWSE_TOGGLE },
	{ { 'l', KEY_RIGHT }, BROWSE_ENTER },
	{ { 'h', KEY_LEFT }, BROWSE_LEAVE },
	{ { 'u' }, BROWSE_PARENT },
	{ { '+', '*' }, BROWSE_UNFOLD_ALL },
	{ { '-' }, BROWSE_FOLD_ALL },
	{ { 'n' }, BROWSE_NEXT_MATCH },
	{ { 'N' }, BROWSE_PREVIOUS_MATCH },
	{ { 's' }, BROWSE_NEXT_SYSCALL },
	{ { 'S' }, BROWSE_PREVIOUS_SYSCALL },
	{ { 'e' }, BROWSE_NEXT_ERROR },
	{ { 'E' }, BROWSE_PREVIOUS_ERROR },
	{ { '!' }, BROWSE_NEXT_GAP },
	{ { 'c' }, BROWSE_SLOWEST_CHILD },
	{ { 'C' }, BROWSE_SLOWEST_SIBLING },
	{ { 't', '\t' }, BROWSE_NEXT_THREAD },
	{ { 'T', KEY_BTAB }, BROWSE_PREVIOUS_THREAD },
	{ { 'x' }, BROWSE_HIDE },
	{ { 'X' }, BROWSE_UNHIDE },
	{ { 'r' }, BROWSE_REPORT },
	{ { 'w' }, BROWSE_CALLERS },
	{ { 'o' }, BROWSE_REORDER },
	{ { 'q', ESCAPE }, BROWSE_CLOSE_PANE },
	{ { '>' }, BROWSE_SCROLL_RIGHT },
	{ { '<' }, BROWSE_SCROLL_LEFT },
};

static const char *const help[] = {
	"Keys (any key returns)",
	"  Down Up, j k      next, previous row; PgDn PgUp, f b: page",
	"  Home End, g G     first, last row",
	"  Enter, Space      fold or unfold",
	"  Right Left, l h   unfold, then go in; fold, then go out",
	"  u                 up to the caller",
	"  + -               unfold, fold everything in this frame",
	"  / n N             search; next, previous match",
	"  s S, e E, !       next, previous syscall; failed syscall; next gap",
	"  c C               slowest child, slowest sibling",
	"  t T               next, previous thread",
	"  x X               hide this function everywhere; show all again",
	"  r w               panes: the report; who calls this function",
	"  Enter, o          in a pane: go to the next call; sort by the next column",
	"  > <               scroll right, left",
	"  q                 close the pane, or quit",
	"Marks",
	"  {12}              folded, with 12 rows inside, counting hidden ones",
	"  9 x f(), g()      a loop of 9 turns; unfold it for each call",
	"  ?                 inferred frame: its start or end was not seen",
	"  ~40 ns            rough; an empty time was too short to measure",
	"  1204 in           instructions, with the step engine",
	"  [96]              the depth, where the indent has started again",
};

/* ERR once the terminal is gone. */
static int read_key(struct browser *browser)
{
	int key;
	do {
		errno = 0;
		key = getch();
	} while (key == ERR && errno == EINTR);
	if (key == KEY_RESIZE)
		browser_resize(browser, LINES - DRAWING_MARGIN);
	return key;
}

static void show_help(struct browser *browser)
{
	do {
		erase();
		for (int y = 0; y < MIN(LINES, (int)G_N_ELEMENTS(help)); y++)
			draw_line(y, help[y]);
	} while (read_key(browser) == KEY_RESIZE);
}

static void prompt_for_search(struct browser *browser)
{
	g_autoptr(GString) line = g_string_new("/");
	while (line->len) {
		draw_browser(browser);
		draw_line(LINES - 1, line->str);
		int key = read_key(browser);
		if (key == ERR || key == ESCAPE)
			return;
		if (key == '\n' || key == KEY_ENTER) {
			browser_search(browser, line->str + 1);
			return;
		}
		if (key == KEY_BACKSPACE || key == RUBOUT || key == '\b') {
			const char *last = g_utf8_find_prev_char(line->str, line->str + line->len);
			g_string_truncate(line, (gsize)(last - line->str));
		} else if (key >= ' ' && key <= UCHAR_MAX) {
			g_string_append_c(line, (char)key);
		}
	}
}

static void press(struct browser *browser, int key)
{
	for (size_t i = 0; key && i < G_N_ELEMENTS(bindings); i++) {
		for (size_t j = 0; j < G_N_ELEMENTS(bindings[i].keys); j++) {
			if (bindings[i].keys[j] == key)
				browser_do(browser, bindings[i].command);
		}
	}
}

static void interact(struct outline *outline)
{
	struct browser browser;
	browser_init(&browser, outline, LINES - DRAWING_MARGIN);
	for (;;) {
		draw_browser(&browser);
		int key = read_key(&browser);
		if (key == ERR || (key == 'q' && !browser.pane))
			break;
		if (key == '?' || key == KEY_F(1))
			show_help(&browser);
		else if (key == '/')
			prompt_for_search(&browser);
		else
			press(&browser, key);
	}
	browser_deinit(&browser);
}

bool terminal_check(GError **error)
{
	if (isatty(STDOUT_FILENO))
		return true;
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
		    "browse needs a terminal, and standard output is not one; "
		    "'ptflow show' prints to files and pipes");
	return false;
}

static bool browse_with_keyboard(struct outline *outline, FILE *keyboard, GError **error)
{
	(void)setlocale(LC_CTYPE, "");
	SCREEN *screen = newterm(NULL, stdout, keyboard);
	bool can_draw = screen && tigetstr("cup");
	if (can_draw) {
		cbreak();
		noecho();
		keypad(stdscr, true);
		set_escdelay(ESCAPE_DELAY_MS);
		curs_set(0);
		drawing_start_colours();
		interact(outline);
	} else {
		const char *name = g_getenv("TERM");
		g_set_error(
			error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
			"cannot draw on a terminal of type '%s'; set TERM, for example to xterm",
			name ? name : "");
	}
	if (screen) {
		endwin();
		delscreen(screen);
	}
	return can_draw;
}

bool terminal_browse(struct outline *outline, GError **error)
{
	if (isatty(STDIN_FILENO))
		return browse_with_keyboard(outline, stdin, error);
	/* Standard input may have been the recording. */
	FILE *keyboard = fopen("/dev/tty", "re");
	if (!keyboard) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
			    "browse needs a terminal to read keys from: /dev/tty: %s",
			    g_strerror(errno));
		return false;
	}
	bool has_run = browse_with_keyboard(outline, keyboard, error);
	(void)fclose(keyboard);
	return has_run;
}
