#include "view/report/table.h"

#include <string.h>

static void destroy_row(void *data)
{
	struct report_row *row = data;
	g_free(row->name);
	g_free(row->detail);
	g_free(row->shortened);
	g_strfreev(row->arguments);
	g_clear_pointer(&row->users, g_ptr_array_unref);
	spread_deinit(&row->spread);
	g_free(row);
}

struct report *report_create(void)
{
	struct report *report = g_new0(struct report, 1);
	report->notes = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		report->tables[i].rows = g_ptr_array_new_with_free_func(destroy_row);
		report->tables[i].by_key =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	}
	return report;
}

void report_destroy(struct report *report)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		g_ptr_array_unref(report->tables[i].rows);
		g_hash_table_unref(report->tables[i].by_key);
	}
	g_ptr_array_unref(report->notes);
	g_free(report);
}

struct report_row *report_table_get(struct report_table *table, const char *key, const char *name,
				    const char *detail)
{
	struct report_row *row = g_hash_table_lookup(table->by_key, key);
	if (row)
		return row;
	row = g_new(struct report_row, 1);
	*row = (struct report_row){ .name = g_strdup(name), .detail = g_strdup(detail) };
	g_ptr_array_add(table->rows, row);
	g_hash_table_insert(table->by_key, g_strdup(key), row);
	return row;
}

void report_table_sum_up_spreads(struct report_table *table)
{
	for (guint i = 0; i < table->rows->len; i++) {
		struct report_row *row = table->rows->pdata[i];
		const struct spread *spread = &row->spread;
		uint64_t measured = (uint64_t)row->values[COLUMN_CALLS] - spread->unmeasured;
		row->values[COLUMN_P50] = (int64_t)spread_percentile(spread, measured, 50);
		row->values[COLUMN_P99] = (int64_t)spread_percentile(spread, measured, 99);
		row->values[COLUMN_MAX] = (int64_t)spread->slowest.duration;
		if (!measured)
			row->unknown |=
				spread->slowest.duration ? PERCENTILE_COLUMNS : SPREAD_COLUMNS;
		if (spread->slowest.is_partial)
			row->partial |= COLUMN_BIT(COLUMN_MAX);
	}
}

static int compare_rows(const void *first, const void *second, void *data)
{
	const struct report_row *a = *(struct report_row *const *)first;
	const struct report_row *b = *(struct report_row *const *)second;
	enum report_column column = *(enum report_column *)data;
	if (column != COLUMN_COUNT &&
	    report_magnitude(a->values[column]) != report_magnitude(b->values[column]))
		return report_magnitude(a->values[column]) > report_magnitude(b->values[column])
			       ? -1
			       : 1;
	int order = strcmp(a->name, b->name);
	order = order ? order : g_strcmp0(a->detail, b->detail);
	return order ? order : g_strcmp0(a->shortened, b->shortened);
}

void report_table_sort(struct report_table *table, enum report_column column)
{
	g_ptr_array_sort_with_data(table->rows, compare_rows, &column);
}

static bool has_changed(const struct report_table *table, const struct report_row *row)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		if (table->columns & ~row->unknown & COLUMN_BIT(i) && row->values[i])
			return true;
	}
	return false;
}

static void subtract_table(struct report_table *table, const struct report_table *other)
{
	table->columns &= other->columns & ~SPREAD_COLUMNS;
	if (table->counts_instructions != other->counts_instructions)
		table->columns &= ~(COLUMN_BIT(COLUMN_TOTAL) | COLUMN_BIT(COLUMN_SELF));

	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, other->by_key);
	for (void *key, *value; g_hash_table_iter_next(&iterator, &key, &value);) {
		const struct report_row *old = value;
		struct report_row *row = report_table_get(table, key, old->name, old->detail);
		if (!row->shortened)
			row->shortened = g_strdup(old->shortened);
		for (size_t i = 0; i < COLUMN_COUNT; i++)
			row->values[i] -= old->values[i];
		/* The difference of two lower bounds is not a lower bound. */
		row->unknown |= old->unknown | old->partial;
	}
	g_hash_table_remove_all(table->by_key);
	for (guint i = table->rows->len; i--;) {
		struct report_row *row = table->rows->pdata[i];
		row->unknown |= row->partial;
		if (!has_changed(table, row))
			g_ptr_array_remove_index_fast(table->rows, i);
	}
}

void report_subtract(struct report *report, const struct report *other)
{
	report->is_difference = true;
	for (size_t i = 0; i < TABLE_PROCESSES; i++)
		subtract_table(&report->tables[i], &other->tables[i]);
	subtract_table(&report->tables[TABLE_FILES], &other->tables[TABLE_FILES]);
	for (guint i = 0; i < other->notes->len; i++) {
		const char *note = other->notes->pdata[i];
		if (!g_ptr_array_find_with_equal_func(report->notes, note, g_str_equal, NULL))
			g_ptr_array_add(report->notes, g_strdup(note));
	}
}
