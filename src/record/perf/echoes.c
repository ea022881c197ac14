#include "record/perf/echoes.h"

#include "record/intake/record_layouts.h"

struct report {
	uint64_t id;
	uint32_t tid;
};

struct echoes {
	/* By id, its source plus one. */
	GHashTable *sources;
	/* By source, the latest struct report that was no echo. */
	GArray *latest;
};

struct echoes *echoes_create(void)
{
	struct echoes *echoes = g_new(struct echoes, 1);
	*echoes = (struct echoes){ g_hash_table_new(NULL, NULL),
				   g_array_new(false, true, sizeof(struct report)) };
	return echoes;
}

void echoes_destroy(struct echoes *echoes)
{
	if (!echoes)
		return;
	g_hash_table_unref(echoes->sources);
	g_array_unref(echoes->latest);
	g_free(echoes);
}

void echoes_add_id(struct echoes *echoes, uint64_t id, unsigned source)
{
	g_hash_table_insert(echoes->sources, GSIZE_TO_POINTER(id), GUINT_TO_POINTER(source + 1));
	g_array_set_size(echoes->latest, MAX(echoes->latest->len, source + 1));
}

bool echoes_has(struct echoes *echoes, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_AUX ||
	    !record_has_origin(record))
		return false;
	struct perfdata_writer_trailer report = record_origin(record);
	unsigned source =
		GPOINTER_TO_UINT(g_hash_table_lookup(echoes->sources, GSIZE_TO_POINTER(report.id)));
	if (!source)
		return false;
	struct report *latest = &g_array_index(echoes->latest, struct report, source - 1);
	if (latest->id && latest->tid == report.tid && latest->id != report.id)
		return true;
	*latest = (struct report){ report.id, report.tid };
	return false;
}
