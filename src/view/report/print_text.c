#include "view/report/print.h"
#include "view/text.h"

enum { CELL_WIDTH = 12, SHORT_PATH_WIDTH = 76, MAX_INDENT = 40 };

const char *const report_table_names[] = { "functions", "syscalls", "paths", "processes", NULL };

static const char *const titles[COLUMN_COUNT] = { "calls", "errors",   "total",
						  "self",  "syscalls", "in syscalls" };

struct page {
	const struct report *report;
	const struct report_layout *layout;
	const struct report_table *table;
	GString *out;
	bool is_shortened;
};

static void append_cell(const struct page *page, const struct report_row *row,
			enum report_column column)
{
	char buffer[TEXT_SLACK];
	int64_t value = row->values[column];
	uint64_t size = report_magnitude(value);
	bool is_cost = column == COLUMN_TOTAL || column == COLUMN_SELF;
	if (is_cost && page->table->counts_instructions)
		*put_string(put_unsigned(buffer, size), " in") = '\0';
	else if (size && (is_cost || column == COLUMN_IN_SYSCALLS))
		*put_duration(buffer, size) = '\0';
	else
		*put_unsigned(buffer, size) = '\0';
	const char *sign = row->partial & COLUMN_BIT(column) ? ">=" : "";
	if (page->report->is_difference && value)
		sign = value < 0 ? "-" : "+";
	g_autofree char *cell = row->unknown & COLUMN_BIT(column)
					? g_strdup("?")
					: g_strconcat(sign, g_strchug(buffer), NULL);
	g_string_append_printf(page->out, " %*s", CELL_WIDTH - 1, cell);
}

/* Without a row, the titles. */
static void append_cells(const struct page *page, const struct report_row *row)
{
	for (unsigned column = 0; column < COLUMN_COUNT; column++) {
		if (!(page->table->columns & COLUMN_BIT(column)))
			continue;
		if (row)
			append_cell(page, row, column);
		else
			g_string_append_printf(page->out, "%*s", CELL_WIDTH, titles[column]);
	}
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
		g_string_append_c(page->out, '\n');
	}
}

static void append_process(const struct page *page, const struct report_row *row)
{
	append_cells(page, row);
	const struct report_row *above = row->parent;
	for (unsigned level = 0; above && level < MAX_INDENT; level++, above = above->parent)
		g_string_append(page->out, "  ");
	g_string_append_printf(page->out, "%s[%d]%s%s\n", row->name, row->pid,
			       row->detail ? "  " : "", row->detail ? row->detail : "");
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

static void append_table(struct page *page, enum report_table_kind kind)
{
	static const uint64_t overview_rows[] = { 10, 5, 5, 5 };
	const char *const subjects[] = { page->layout->grouping, "syscall", "syscall < its callers",
					 "process" };
	const struct report_table *table = page->table = &page->report->tables[kind];
	guint count = (guint)MIN(page->layout->top ? page->layout->top : overview_rows[kind],
				 table->rows->len);
	if (page->out->len)
		g_string_append_c(page->out, '\n');
	append_cells(page, NULL);
	g_string_append(page->out, subjects[kind]);
	if (count < table->rows->len) {
		g_string_append_printf(page->out, " (%u of %u)", count, table->rows->len);
		page->is_shortened = true;
	}
	if (!count)
		g_string_append(page->out,
				page->report->is_difference ? " (no change)" : " (none)");
	g_string_append_c(page->out, '\n');
	if (kind == TABLE_PROCESSES)
		append_tree(page, count);
	else
		append_rows(page, kind, count);
}

void report_append_text(const struct report *report, const struct report_layout *layout,
			GString *out)
{
	struct page page = { report, layout, .out = out };
	for (unsigned kind = 0; kind < TABLE_COUNT; kind++) {
		if (layout->tables & 1U << kind)
			append_table(&page, kind);
	}
	if (report->notes->len || page.is_shortened)
		g_string_append_c(out, '\n');
	for (guint i = 0; i < report->notes->len; i++)
		g_string_append_printf(out, "%s\n", (const char *)report->notes->pdata[i]);
	if (page.is_shortened)
		g_string_append(out, "For more: --top=N, --top=all, or "
				     "--table=functions|syscalls|paths|processes\n");
}
