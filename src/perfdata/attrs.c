#include "perfdata/attrs.h"

void perfdata_attrs_init(struct perfdata_attrs *attrs)
{
	attrs->all = g_ptr_array_new_with_free_func(g_free);
	attrs->by_id = g_hash_table_new(NULL, NULL);
}

void perfdata_attrs_deinit(struct perfdata_attrs *attrs)
{
	g_ptr_array_unref(attrs->all);
	g_hash_table_unref(attrs->by_id);
}

void perfdata_attrs_add(struct perfdata_attrs *attrs, struct cursor attr, struct cursor ids)
{
	struct perf_event_attr *copy = g_new0(struct perf_event_attr, 1);
	cursor_copy(&attr, copy, MIN(attr.left, sizeof(*copy)));
	g_ptr_array_add(attrs->all, copy);
	while (ids.left >= sizeof(uint64_t))
		g_hash_table_insert(attrs->by_id, GSIZE_TO_POINTER(cursor_u64(&ids)), copy);
}

static uint64_t words(uint64_t sample_type, uint64_t fields)
{
	return (uint64_t)__builtin_popcountll(sample_type & fields) * sizeof(uint64_t);
}

/* All events of a file keep their id at the same place, so the first one's layout finds it. */
static uint64_t record_id(const struct perf_event_attr *first, uint32_t type, struct cursor body)
{
	uint64_t fields = first->sample_type;
	bool has_identifier = fields & PERF_SAMPLE_IDENTIFIER;
	if (!has_identifier && !(fields & PERF_SAMPLE_ID))
		return 0;

	if (type == PERF_RECORD_SAMPLE) {
		if (!has_identifier)
			cursor_take(&body,
				    words(fields, PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							  PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
		return cursor_u64(&body);
	}
	if (!first->sample_id_all)
		return 0;
	uint64_t after =
		has_identifier ? 0 : words(fields, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	cursor_take(&body, body.left - after - sizeof(uint64_t));
	return cursor_u64(&body);
}

const struct perf_event_attr *perfdata_attrs_of_record(const struct perfdata_attrs *attrs,
						       uint32_t type, struct cursor body)
{
	if (!attrs->all->len)
		return NULL;
	const struct perf_event_attr *first = attrs->all->pdata[0];
	uint64_t id = attrs->all->len > 1 ? record_id(first, type, body) : 0;
	return id ? g_hash_table_lookup(attrs->by_id, GSIZE_TO_POINTER(id)) : first;
}

const struct perf_event_attr *perfdata_attrs_of_type(const struct perfdata_attrs *attrs,
						     uint64_t type)
{
	for (guint i = 0; i < attrs->all->len; i++) {
		const struct perf_event_attr *attr = attrs->all->pdata[i];
		if (attr->type == type)
			return attr;
	}
	return NULL;
}
