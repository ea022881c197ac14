#include "record/perf/duplicates.h"

#include "perfdata/record_layouts.h"

struct report {
	uint64_t id;
	uint32_t tid;
};

struct duplicates {
	/* By id, its source plus one. */
	GHashTable *sources;
	/* By source, the latest struct report that was not a duplicate. */
	GArray *latest;
};

struct duplicates *duplicates_create(void)
{
	struct duplicates *duplicates = g_new(struct duplicates, 1);
	*duplicates = (struct duplicates){ g_hash_table_new(NULL, NULL),
					   g_array_new(false, true, sizeof(struct report)) };
	return duplicates;
}

void duplicates_destroy(struct duplicates *duplicates)
{
	if (!duplicates)
		return;
	g_hash_table_unref(duplicates->sources);
	g_array_unref(duplicates->latest);
	g_free(duplicates);
}

void duplicates_add_id(struct duplicates *duplicates, uint64_t id, unsigned source)
{
	g_hash_table_insert(duplicates->sources, GSIZE_TO_POINTER(id),
			    GUINT_TO_POINTER(source + 1));
	g_array_set_size(duplicates->latest, MAX(duplicates->latest->len, source + 1));
}

bool duplicates_has(struct duplicates *duplicates, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_AUX ||
	    !record_has_origin(record))
		return false;
	struct perfdata_writer_trailer report = record_origin(record);
	unsigned source = GPOINTER_TO_UINT(
		g_hash_table_lookup(duplicates->sources, GSIZE_TO_POINTER(report.id)));
	if (!source)
		return false;
	struct report *latest = &g_array_index(duplicates->latest, struct report, source - 1);
	if (latest->id && latest->tid == report.tid && latest->id != report.id)
		return true;
	*latest = (struct report){ report.id, report.tid };
	return false;
}
