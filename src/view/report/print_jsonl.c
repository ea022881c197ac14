#include "view/report/print.h"
#include "view/text.h"

static void append_value(GString *out, const char *key, const struct report_row *row,
			 enum report_column column, unsigned columns)
{
	g_string_append_printf(out, ",\"%s\":", key);
	if (columns & ~row->unknown & COLUMN_BIT(column))
		text_commit(out, put_signed(text_reserve(out, 0), row->values[column]));
	else
		g_string_append(out, "null");
}

static void append_function(GString *out, const struct report_table *table,
			    const struct report_row *row)
{
	unsigned times = table->counts_instructions ? 0 : table->columns;
	append_value(out, "total_ns", row, COLUMN_TOTAL, times);
	append_value(out, "self_ns", row, COLUMN_SELF, times);
	if (table->counts_instructions) {
		append_value(out, "total_instructions", row, COLUMN_TOTAL, table->columns);
		append_value(out, "self_instructions", row, COLUMN_SELF, table->columns);
	}
	if (row->shortened)
		text_append_json_value(out, ",\"short_name\":", row->shortened);
	if (row->detail)
		text_append_json_value(out, ",\"library\":", row->detail);
}

static void append_process(GString *out, const struct report_row *row)
{
	g_string_append_printf(out, ",\"pid\":%d", row->pid);
	if (row->parent)
		g_string_append_printf(out, ",\"parent_pid\":%d", row->parent->pid);
	text_append_json_value(out, ",\"end\":", row->detail);
}

static void append_path(GString *out, const char *key, const char *path)
{
	g_auto(GStrv) frames = g_strsplit(path, PATH_SEPARATOR, -1);
	g_string_append_printf(out, ",\"%s\":[", key);
	for (size_t i = 0; frames[i]; i++)
		text_append_json_value(out, i ? "," : "", frames[i]);
	g_string_append_c(out, ']');
}

static void append_row(GString *out, enum report_table_kind kind, const struct report_table *table,
		       const struct report_row *row)
{
	text_append_json_value(out, "{\"table\":", report_table_names[kind]);
	text_append_json_value(out, ",\"name\":", row->name);
	append_value(out, "calls", row, COLUMN_CALLS, table->columns);
	if (kind == TABLE_FUNCTIONS)
		append_function(out, table, row);
	else if (kind == TABLE_PROCESSES)
		append_process(out, row);
	if (kind == TABLE_SYSCALLS || kind == TABLE_PATHS) {
		append_value(out, "errors", row, COLUMN_ERRORS, table->columns);
		append_value(out, "total_ns", row, COLUMN_TOTAL, table->columns);
	} else {
		append_value(out, "syscalls", row, COLUMN_SYSCALLS, table->columns);
		append_value(out, "syscall_ns", row, COLUMN_IN_SYSCALLS, table->columns);
	}
	if (kind == TABLE_PATHS) {
		append_path(out, "path", row->detail);
		append_path(out, "short_path", row->shortened ? row->shortened : row->detail);
	}
	g_string_append(out, row->partial & ~row->unknown & table->columns ? ",\"partial\":true}\n"
									   : "}\n");
}

void report_append_jsonl(const struct report *report, const struct report_layout *layout,
			 GString *out)
{
	for (unsigned kind = 0; kind < TABLE_COUNT; kind++) {
		const struct report_table *table = &report->tables[kind];
		if (!(layout->tables & 1U << kind))
			continue;
		for (guint i = 0; i < table->rows->len && (!layout->top || i < layout->top); i++)
			append_row(out, kind, table, table->rows->pdata[i]);
	}
}
