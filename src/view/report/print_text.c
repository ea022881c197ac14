#include "view/report/files.h"
#include "view/report/print.h"
#include "view/report/processes.h"
#include "view/text.h"

enum { CELL_WIDTH = 12, SPREAD_WIDTH = 10, SHORT_PATH_WIDTH = 76, MAX_INDENT = 40 };
/* Of the overview's tables. */
enum { LEADING_ROWS = 10, OTHER_ROWS = 5 };

const char *const report_table_names[] = { "functions", "syscalls", "paths", "processes",
					   "tree",	"callers",  "files", NULL };

static const char *const titles[COLUMN_COUNT] = {
	"calls",      "errors", "total", "self", "syscalls", "in syscalls", "blocked",
	"pre-empted", "p50",	"p99",	 "max",	 "read",     "written"
};

struct page {
	const struct report *report;
	const struct report_layout *layout;
	const struct report_table *table;
	GString *out;
	bool is_shortened;
};

static int width_of(const struct page *page, enum report_column column)
{
	bool is_time = COLUMN_BIT(column) & SPREAD_COLUMNS && !page->table->counts_instructions;
	return is_time ? SPREAD_WIDTH : CELL_WIDTH;
}

static void append_cell(const struct page *page, const struct report_row *row,
			enum report_column column)
{
	char buffer[TEXT_SLACK];
	int64_t value = row->values[column];
	uint64_t size = report_magnitude(value);
	bool is_cost = column == COLUMN_TOTAL || column == COLUMN_SELF ||
		       COLUMN_BIT(column) & SPREAD_COLUMNS;
	if (is_cost && page->table->counts_instructions)
		*put_string(put_unsigned(buffer, size), " in") = '\0';
	else if (size &&
		 (is_cost || column == COLUMN_IN_SYSCALLS || COLUMN_BIT(column) & OFF_CPU_COLUMNS))
		*put_duration(buffer, size) = '\0';
	else
		*put_unsigned(buffer, size) = '\0';
	const char *sign = row->partial & COLUMN_BIT(column) ? ">=" : "";
	if (page->report->is_difference && value)
		sign = value < 0 ? "-" : "+";
	g_autofree char *cell = row->unknown & COLUMN_BIT(column)
					? g_strdup("?")
					: g_strconcat(sign, g_strchug(buffer), NULL);
	g_string_append_printf(page->out, " %*s", width_of(page, column) - 1, cell);
}

/* In seconds from the first event, as --time takes it. */
static void append_slowest_start(const struct page *page, const struct report_row *row)
{
	char buffer[TEXT_SLACK] = "";
	if (row && row->spread.slowest.duration) {
		uint64_t time = row->spread.slowest.start_time;
		*put_seconds(buffer, time - MIN(time, page->report->start_time), 1) = '\0';
	}
	g_string_append_printf(page->out, " %*s", SPREAD_WIDTH, row ? buffer : "max began");
}

/* Without a row, the titles. */
static void append_cells(const struct page *page, const struct report_row *row)
{
	unsigned columns = page->table->columns & ~page->layout->hidden_columns;
	for (unsigned column = 0; column < COLUMN_COUNT; column++) {
		if (!(columns & COLUMN_BIT(column)))
			continue;
		if (row)
			append_cell(page, row, column);
		else
			g_string_append_printf(page->out, "%*s", width_of(page, column),
					       titles[column]);
	}
	if (columns & PERCENTILE_COLUMNS)
		append_slowest_start(page, row);
	g_string_append(page->out, "  ");
}

static void append_path(struct page *page, const char *path)
{
	g_auto(GStrv) frames = g_strsplit(path, PATH_SEPARATOR, -1);
	size_t start = page->out->len;
	for (guint left = g_strv_length(frames); left; left--) {
		size_t width = page->out->len - start;
		if (!page->layout->top && width &&
		    width + strlen(frames[left - 1]) > SHORT_PATH_WIDTH) {
			g_string_append_printf(page->out, " < (%u more)", left);
			page->is_shortened = true;
			return;
		}
		g_string_append_printf(page->out, " < %s", frames[left - 1]);
	}
}

/* What a row would read as in short names. To be freed. */
static char *short_label(enum report_table_kind kind, const struct report_row *row)
{
	return g_strconcat(row->shortened, "\t", kind == TABLE_PATHS ? row->name : row->detail,
			   NULL);
}

static void append_rows(struct page *page, enum report_table_kind kind, guint count)
{
	/* The instances of a template read alike, so those on one page keep their long names. */
	g_autoptr(GHashTable) is_repeated =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < count; i++) {
		const struct report_row *row = page->table->rows->pdata[i];
		char *label = row->shortened ? short_label(kind, row) : NULL;
		if (label)
			g_hash_table_insert(
				is_repeated, label,
				GINT_TO_POINTER(g_hash_table_contains(is_repeated, label)));
	}
	for (guint i = 0; i < count; i++) {
		const struct report_row *row = page->table->rows->pdata[i];
		g_autofree char *label = row->shortened ? short_label(kind, row) : NULL;
		bool is_short = label && !g_hash_table_lookup(is_repeated, label);
		append_cells(page, row);
		g_string_append(page->out,
				is_short && kind != TABLE_PATHS ? row->shortened : row->name);
		if (kind == TABLE_PATHS)
			append_path(page, is_short ? row->shortened : row->detail);
		else if (row->detail)
			g_string_append_printf(page->out, "  (%s)", row->detail);
		report_file_append_users(row, page->out);
		g_string_append_c(page->out, '\n');
	}
}

static void append_process(const struct page *page, const struct report_row *row)
{
	append_cells(page, row);
	const struct report_row *above = row->parent;
	for (unsigned level = 0; above && level < MAX_INDENT; level++, above = above->parent)
		g_string_append(page->out, "  ");
	g_string_append_printf(page->out, "%s[%d]%s%s", row->name, row->pid,
			       row->detail ? "  " : "", row->detail ? row->detail : "");
	report_process_append_command(row, !page->layout->top, page->out);
	g_string_append_c(page->out, '\n');
}

static void append_tree(const struct page *page, guint count)
{
	/* Each list has the newest first, so that the stack pops them in order of creation. */
	g_autoptr(GHashTable) children = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < page->table->rows->len; i++) {
		struct report_row *row = page->table->rows->pdata[i];
		g_hash_table_insert(
			children, row->parent,
			g_slist_prepend(g_hash_table_lookup(children, row->parent), row));
	}
	g_autoptr(GPtrArray) stack = g_ptr_array_new();
	g_ptr_array_add(stack, NULL);
	while (stack->len) {
		const struct report_row *row = g_ptr_array_remove_index(stack, stack->len - 1);
		if (row && count) {
			append_process(page, row);
			count--;
		}
		g_autoptr(GSList) list = g_hash_table_lookup(children, row);
		for (const GSList *child = list; child; child = child->next)
			g_ptr_array_add(stack, child->data);
	}
}

static void append_heading(struct page *page, const char *subject, guint count, guint all)
{
	if (page->out->len)
		g_string_append_c(page->out, '\n');
	append_cells(page, NULL);
	g_string_append(page->out, subject);
	if (count < all) {
		g_string_append_printf(page->out, " (%u of %u)", count, all);
		page->is_shortened = true;
	}
	if (!count)
		g_string_append(page->out,
				page->report->is_difference ? " (no change)" : " (none)");
	g_string_append_c(page->out, '\n');
}

/* The instances of a template read alike, so those with one parent keep their long names. */
static GHashTable *find_namesakes(const struct report_table *table)
{
	GHashTable *namesakes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) first = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < table->rows->len; i++) {
		struct report_row *row = table->rows->pdata[i];
		if (!row->shortened || g_str_equal(row->shortened, row->name))
			continue;
		char *key = g_strdup_printf("%p %s", (void *)row->parent, row->shortened);
		struct report_row *earlier = g_hash_table_lookup(first, key);
		g_hash_table_insert(first, key, row);
		if (earlier) {
			g_hash_table_add(namesakes, earlier);
			g_hash_table_add(namesakes, row);
		}
	}
	return namesakes;
}

static void append_frame(const struct page *page, GHashTable *namesakes,
			 const struct report_row *row, bool is_caller)
{
	bool is_short = row->shortened && !g_hash_table_contains(namesakes, row);
	g_string_append_printf(page->out, "%s%s%s", is_caller ? "< " : "",
			       is_short ? row->shortened : row->name,
			       row->place.kind == LABEL_SYSCALL ? "  (syscall)" : "");
}

static void append_call_tree(struct page *page, enum report_table_kind kind)
{
	const struct report_table *table = page->table = &page->report->tables[kind];
	struct report_row *const *rows = (struct report_row *const *)table->rows->pdata;
	g_autoptr(GHashTable) namesakes = find_namesakes(table);
	GString *out = page->out;
	guint count = table->rows->len, lines = 0;
	for (guint i = 0; i < count; i++)
		lines += !rows[i]->place.is_joined;
	append_heading(page,
		       kind == TABLE_TREE ? "function, and its callees" : "function < its callers",
		       lines, table->line_count);
	for (guint i = 0; i < count;) {
		uint32_t level = rows[i]->place.level;
		append_cells(page, rows[i]);
		size_t start = out->len;
		if (level >= MAX_INDENT)
			g_string_append_printf(out, "[%u] ", level);
		g_string_append_printf(out, "%*s", (int)(level % MAX_INDENT * 2), "");
		append_frame(page, namesakes, rows[i++], kind == TABLE_CALLERS && level);
		guint left_out = 0;
		for (; i < count && rows[i]->place.is_joined; i++) {
			size_t end = out->len;
			g_string_append_c(out, ' ');
			append_frame(page, namesakes, rows[i], true);
			if (left_out || (page->layout->top != UINT64_MAX &&
					 out->len - start > SHORT_PATH_WIDTH)) {
				g_string_truncate(out, end);
				left_out++;
			}
		}
		if (left_out)
			g_string_append_printf(out, " < (%u more)", left_out);
		page->is_shortened |= left_out;
		g_string_append_c(out, '\n');
	}
}

static void append_table(struct page *page, enum report_table_kind kind)
{
	const char *const subjects[] = { page->layout->grouping, "syscall", "syscall < its callers",
					 "process", [TABLE_FILES] = "file or socket  (its users)" };
	const struct report_table *table = page->table = &page->report->tables[kind];
	uint64_t overview_rows = page->out->len ? OTHER_ROWS : LEADING_ROWS;
	guint count =
		(guint)MIN(page->layout->top ? page->layout->top : overview_rows, table->rows->len);
	append_heading(page, subjects[kind], count, table->rows->len);
	if (kind == TABLE_PROCESSES)
		append_tree(page, count);
	else
		append_rows(page, kind, count);
}

void report_append_text(const struct report *report, const struct report_layout *layout,
			GString *out)
{
	struct page page = { report, layout, .out = out };
	for (unsigned i = 0; i < TABLE_COUNT; i++) {
		/* What the recording knows best comes first: without branches, that is syscalls. */
		unsigned kind =
			report->is_sampled && i < TABLE_PROCESSES ? (i + 1) % TABLE_PROCESSES : i;
		if (layout->tables & 1U << kind & TREE_TABLES)
			append_call_tree(&page, kind);
		else if (layout->tables & 1U << kind)
			append_table(&page, kind);
	}
	if (report->notes->len || page.is_shortened)
		g_string_append_c(out, '\n');
	for (guint i = 0; i < report->notes->len; i++)
		g_string_append_printf(out, "%s\n", (const char *)report->notes->pdata[i]);
	if (page.is_shortened)
		g_string_append(out, "For more: --top=N, --top=all, or "
				     "--table=functions|syscalls|paths|processes|tree|files\n");
}
