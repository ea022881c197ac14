#include "perfdata/attrs.h"

void perfdata_attrs_init(struct perfdata_attrs *attrs)
{
	attrs->all = g_ptr_array_new_with_free_func(g_free);
	id_map_init(&attrs->by_id, NULL);
}

void perfdata_attrs_deinit(struct perfdata_attrs *attrs)
{
	g_ptr_array_unref(attrs->all);
	id_map_deinit(&attrs->by_id);
}

/* Returns the field's offset, or 0 if it is absent. */
static uint8_t place_field(struct perfdata_event *event, uint64_t field)
{
	if (!(event->attr.sample_type & field))
		return 0;
	event->identity_size += sizeof(uint64_t);
	return event->identity_size - sizeof(uint64_t);
}

static void lay_out_samples(struct perfdata_event *event)
{
	event->identity_size = sizeof(struct perf_event_header);
	uint8_t identifier = place_field(event, PERF_SAMPLE_IDENTIFIER);
	place_field(event, PERF_SAMPLE_IP);
	event->task_offset = place_field(event, PERF_SAMPLE_TID);
	event->time_offset = place_field(event, PERF_SAMPLE_TIME);
	place_field(event, PERF_SAMPLE_ADDR);
	uint8_t id = place_field(event, PERF_SAMPLE_ID);
	event->id_offset = identifier ? identifier : id;
	place_field(event, PERF_SAMPLE_STREAM_ID);
	event->cpu_offset = place_field(event, PERF_SAMPLE_CPU);
}

void perfdata_attrs_add(struct perfdata_attrs *attrs, struct cursor attr, struct cursor ids)
{
	struct perfdata_event *event = g_new0(struct perfdata_event, 1);
	cursor_copy(&attr, &event->attr, MIN(attr.left, sizeof(event->attr)));
	lay_out_samples(event);
	g_ptr_array_add(attrs->all, event);
	while (ids.left >= sizeof(uint64_t))
		id_map_put(&attrs->by_id, cursor_u64(&ids), event);
}

static uint64_t words(uint64_t sample_type, uint64_t fields)
{
	return (uint64_t)__builtin_popcountll(sample_type & fields) * sizeof(uint64_t);
}

/* All events of a file keep their id at the same place, so the first one's layout finds it. */
static uint64_t record_id(const struct perf_event_attr *first, struct cursor body)
{
	uint64_t fields = first->sample_type;
	bool has_identifier = fields & PERF_SAMPLE_IDENTIFIER;
	if (!first->sample_id_all || (!has_identifier && !(fields & PERF_SAMPLE_ID)))
		return 0;
	uint64_t after =
		has_identifier ? 0 : words(fields, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	cursor_take(&body, body.left - after - sizeof(uint64_t));
	return cursor_u64(&body);
}

const struct perf_event_attr *perfdata_attrs_of_record(const struct perfdata_attrs *attrs,
						       struct cursor body)
{
	if (!attrs->all->len)
		return NULL;
	const struct perf_event_attr *first = attrs->all->pdata[0];
	uint64_t id = attrs->all->len > 1 ? record_id(first, body) : 0;
	return id ? id_map_find(&attrs->by_id, id) : first;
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
