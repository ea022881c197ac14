/* The rows of a report. They hold no pointer into the recording, and so outlive it. */
#pragma once

#include "view/labels.h"
#include "view/report/spread.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum report_column {
	COLUMN_CALLS,
	COLUMN_ERRORS,
	COLUMN_TOTAL,
	COLUMN_SELF,
	COLUMN_SYSCALLS,
	COLUMN_IN_SYSCALLS,
	COLUMN_BLOCKED,
	COLUMN_PREEMPTED,
	COLUMN_P50,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_READ,
	COLUMN_WRITTEN,
	COLUMN_COUNT,
};

#define COLUMN_BIT(column) (1U << (column))
#define OFF_CPU_COLUMNS (COLUMN_BIT(COLUMN_BLOCKED) | COLUMN_BIT(COLUMN_PREEMPTED))
#define PERCENTILE_COLUMNS (COLUMN_BIT(COLUMN_P50) | COLUMN_BIT(COLUMN_P99))
#define SPREAD_COLUMNS (PERCENTILE_COLUMNS | COLUMN_BIT(COLUMN_MAX))

enum report_table_kind {
	TABLE_FUNCTIONS,
	TABLE_SYSCALLS,
	TABLE_PATHS,
	TABLE_PROCESSES,
	TABLE_TREE,
	TABLE_CALLERS,
	TABLE_FILES,
	TABLE_COUNT
};

#define TREE_TABLES (1U << TABLE_TREE | 1U << TABLE_CALLERS)

/* Between the frames of a call path, which no name can hold. */
#define PATH_SEPARATOR "\t"

/* Where a row of the tree or of the callers stands. */
struct tree_place {
	/* Of the rows above it: all, and those that begin a line. */
	uint32_t depth, level;
	enum label_kind kind;
	/* It is its parent's only caller, and so goes on the same line. */
	bool is_joined;
	uint32_t id;
};

struct report_row {
	int64_t values[COLUMN_COUNT];
	/* Columns for which nothing was measured, and those that leave something out. */
	unsigned unknown, partial;
	char *name;
	/* A function's library, a call path from the outside in, or how a process ended; or NULL.
	 */
	char *detail;
	/* A function's name or a call path, in short names; or NULL. */
	char *shortened;
	struct spread spread;
	struct tree_place place;
	struct report_row *parent;
	/* Of a file: rows of the table of processes; or NULL. */
	GPtrArray *users;
	/* Of a process. */
	char **arguments;
	int32_t pid;
	bool has_children;
};

struct report_table {
	/* In order of appearance until sorted. */
	GPtrArray *rows;
	GHashTable *by_key;
	/* Those that the recording measures. */
	unsigned columns;
	/* Total and self are not times. */
	bool counts_instructions;
	/* Of a tree, with those that were not kept. */
	guint line_count;
};

struct report {
	struct report_table tables[TABLE_COUNT];
	/* Lines (char *) on how to read the numbers. */
	GPtrArray *notes;
	uint64_t start_time; /* of the first event */
	bool is_difference;
	/* Functions were seen only at syscalls. */
	bool is_sampled;
};

struct report *report_create(void);
void report_destroy(struct report *report);
typedef struct report Report;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_destroy)

/* The row with that key, added if need be. Strings are copied. */
struct report_row *report_table_get(struct report_table *table, const char *key, const char *name,
				    const char *detail);
/* Once all calls are counted: sets the SPREAD_COLUMNS from each row's `spread`. */
void report_table_sum_up_spreads(struct report_table *table);
/* Largest magnitude first; by name alone for COLUMN_COUNT. */
void report_table_sort(struct report_table *table, enum report_column column);
/* Leaves in `report` what changed since `other`, in the columns that both measure alike. */
void report_subtract(struct report *report, const struct report *other);

static inline uint64_t report_magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}
