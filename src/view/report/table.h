/* The rows of a report. They hold no pointer into the recording, and so outlive it. */
#pragma once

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
	COLUMN_COUNT,
};

#define COLUMN_BIT(column) (1U << (column))

enum report_table_kind {
	TABLE_FUNCTIONS,
	TABLE_SYSCALLS,
	TABLE_PATHS,
	TABLE_PROCESSES,
	TABLE_COUNT
};

/* Between the frames of a call path, which no name can hold. */
#define PATH_SEPARATOR "\t"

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
	/* Of a process. */
	int32_t pid;
	struct report_row *parent;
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
};

struct report {
	struct report_table tables[TABLE_COUNT];
	/* Lines (char *) on how to read the numbers. */
	GPtrArray *notes;
	bool is_difference;
};

struct report *report_create(void);
void report_destroy(struct report *report);
typedef struct report Report;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_destroy)

/* The row with that key, added if need be. Strings are copied. */
struct report_row *report_table_get(struct report_table *table, const char *key, const char *name,
				    const char *detail);
/* Largest magnitude first; by name alone for COLUMN_COUNT. */
void report_table_sort(struct report_table *table, enum report_column column);
/* Leaves in `report` what changed since `other`, in the columns that both measure alike. */
void report_subtract(struct report *report, const struct report *other);

static inline uint64_t report_magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}
