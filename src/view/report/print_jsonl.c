#include "view/report/files.h"
#include "view/report/print.h"
#include "view/report/processes.h"
#include "view/text.h"

#include <inttypes.h>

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

static void append_spread(GString *out, const struct report_table *table,
			  const struct report_row *row)
{
	static const char *const keys[][2] = { { "p50_ns", "p50_instructions" },
					       { "p99_ns", "p99_instructions" },
					       { "max_ns", "max_instructions" } };
	for (unsigned i = 0; i < G_N_ELEMENTS(keys); i++) {
		append_value(out, keys[i][0], row, COLUMN_P50 + i,
			     table->counts_instructions ? 0 : table->columns);
		if (table->counts_instructions)
			append_value(out, keys[i][1], row, COLUMN_P50 + i, table->columns);
	}
	const struct slowest_call *slowest = &row->spread.slowest;
	if (!(table->columns & COLUMN_BIT(COLUMN_MAX)) || !slowest->duration)
		g_string_append(out, ",\"max_time_ns\":null,\"max_tid\":null");
	else
		g_string_append_printf(out, ",\"max_time_ns\":%" PRIu64 ",\"max_tid\":%d%s",
				       slowest->start_time, slowest->tid,
				       slowest->is_partial ? ",\"max_partial\":true" : "");
}

static void append_place(GString *out, const struct report_row *row)
{
	static const char *const kinds[] = { [LABEL_FUNCTION] = "function",
					     [LABEL_SYSCALL] = "syscall",
					     [LABEL_THREAD] = "thread" };
	g_string_append_printf(out, ",\"kind\":\"%s\",\"depth\":%u,\"id\":%u",
			       kinds[row->place.kind], row->place.depth, row->place.id);
	if (row->parent)
		g_string_append_printf(out, ",\"parent_id\":%u", row->parent->place.id);
}

static void append_process(GString *out, const struct report_row *row)
{
	g_string_append_printf(out, ",\"pid\":%d", row->pid);
	if (row->parent)
		g_string_append_printf(out, ",\"parent_pid\":%d", row->parent->pid);
	text_append_json_value(out, ",\"end\":", row->detail);
	report_process_append_json_arguments(row, out);
}

static void append_file(GString *out, const struct report_table *table,
			const struct report_row *row)
{
	append_value(out, "read_bytes", row, COLUMN_READ, table->columns);
	append_value(out, "written_bytes", row, COLUMN_WRITTEN, table->columns);
	report_file_append_json_users(row, out);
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
	if (1U << kind & TREE_TABLES)
		append_place(out, row);
	if (kind == TABLE_FUNCTIONS || 1U << kind & TREE_TABLES)
		append_function(out, table, row);
	else if (kind == TABLE_PROCESSES)
		append_process(out, row);
	else if (kind == TABLE_FILES)
		append_file(out, table, row);
	if (kind == TABLE_SYSCALLS || kind == TABLE_PATHS || kind == TABLE_FILES) {
		append_value(out, "errors", row, COLUMN_ERRORS, table->columns);
		append_value(out, "total_ns", row, COLUMN_TOTAL, table->columns);
	} else {
		append_value(out, "syscalls", row, COLUMN_SYSCALLS, table->columns);
		append_value(out, "syscall_ns", row, COLUMN_IN_SYSCALLS, table->columns);
	}
	if (table->columns & OFF_CPU_COLUMNS) {
		append_value(out, "blocked_ns", row, COLUMN_BLOCKED, table->columns);
		append_value(out, "preempted_ns", row, COLUMN_PREEMPTED, table->columns);
	}
	if (kind < TABLE_PROCESSES)
		append_spread(out, table, row);
	if (kind == TABLE_PATHS) {
		append_path(out, "path", row->detail);
		append_path(out, "short_path", row->shortened ? row->shortened : row->detail);
	}
	unsigned sums = table->columns & ~SPREAD_COLUMNS;
	g_string_append(out, row->partial & ~row->unknown & sums ? ",\"partial\":true}\n" : "}\n");
}

void report_append_jsonl(const struct report *report, const struct report_layout *layout,
			 GString *out)
{
	for (unsigned kind = 0; kind < TABLE_COUNT; kind++) {
		const struct report_table *table = &report->tables[kind];
		if (!(layout->tables & 1U << kind))
			continue;
		/* A tree has been cut already. */
		uint64_t top = 1U << kind & TREE_TABLES ? 0 : layout->top;
		for (guint i = 0; i < table->rows->len && (!top || i < top); i++)
			append_row(out, kind, table, table->rows->pdata[i]);
	}
}
