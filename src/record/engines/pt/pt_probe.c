#include "record/engines/pt/pt_probe.h"

#include "record/engines/pt/pt_diagnosis.h"
#include "record/perf/event_set.h"

#include <string.h>

enum { PROBE_BRANCHES = 256, DATA_SIZE = 16 << 10, AUX_SIZE = 64 << 10 };

static void count_record(const struct perf_event_header *record, void *counts)
{
	sink_count_record(counts, record);
}

/* The ring is new, so nothing has wrapped. */
static bool has_psb(const struct aux_span *span)
{
	static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82"
				  "\x02\x82\x02\x82\x02\x82\x02\x82";
	return span->size &&
	       memmem(span->pieces[0].iov_base, span->pieces[0].iov_len, psb, sizeof(psb) - 1);
}

bool pt_probe(const char *name, const struct perf_event_attr *attr, GError **error)
{
	g_auto(Target) self = { 0 };
	target_init_self(&self);
	g_autoptr(EventSet) set = event_set_create(
		name, attr, &self, (struct ring_sizes){ DATA_SIZE, AUX_SIZE }, error);
	if (!set)
		return false;

	event_enable(event_set_owner(set));
	for (volatile int i = 0; i < PROBE_BRANCHES; i++)
		continue;
	event_set_disable(set);

	struct sink_counts counts = { 0 };
	struct aux_span span = { 0 };
	data_ring_drain(&set->rings[0].data, count_record, &counts);
	aux_ring_peek(&set->rings[0].aux, &span);
	counts.trace_bytes = span.size;
	return has_psb(&span) || pt_diagnose_silence(&counts, error);
}
