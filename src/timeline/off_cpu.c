#include "timeline/off_cpu.h"

struct departure {
	uint64_t time;
	bool is_preempted;
};

GHashTable *off_cpu_create_departures(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

bool off_cpu_take_switch(GHashTable *departures, const struct perfdata_record *record,
			 struct off_cpu_stretch *ret)
{
	/* Task 0 is the idle one, or one that is no target. */
	if (record->tid <= 0 || !record->time)
		return false;
	void *key = GINT_TO_POINTER(record->tid);
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		const struct departure departure = {
			record->time, record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
		};
		g_hash_table_insert(departures, key, g_memdup2(&departure, sizeof(departure)));
		return false;
	}
	const struct departure *departure = g_hash_table_lookup(departures, key);
	bool is_whole = departure && departure->time < record->time;
	if (is_whole)
		*ret = (struct off_cpu_stretch){ record->time - departure->time,
						 departure->is_preempted };
	g_hash_table_remove(departures, key);
	return is_whole;
}
