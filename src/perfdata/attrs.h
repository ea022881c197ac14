/* The events that a recording declares, and which of them each record belongs to. */
#pragma once

#include "base/cursor.h"
#include "base/id_map.h"

#include <glib.h>
#include <linux/perf_event.h>

struct perfdata_event {
	struct perf_event_attr attr;
	/* Offsets in its samples, from their header on; 0 for a field that they lack. */
	uint8_t id_offset, task_offset, time_offset, cpu_offset;
	/* Where those fields end. */
	uint8_t identity_size;
};

struct perfdata_attrs {
	GPtrArray *all;	     /* struct perfdata_event, and so struct perf_event_attr */
	struct id_map by_id; /* to one of `all` */
};

void perfdata_attrs_init(struct perfdata_attrs *attrs);
void perfdata_attrs_deinit(struct perfdata_attrs *attrs);

/* `attr` may be of any size that a kernel has had. */
void perfdata_attrs_add(struct perfdata_attrs *attrs, struct cursor attr, struct cursor ids);

/* The event that wrote a kernel record other than a sample; NULL if the recording has none such. */
const struct perf_event_attr *perfdata_attrs_of_record(const struct perfdata_attrs *attrs,
						       struct cursor body);

/* The same for a sample, which is given with its header. */
static inline const struct perfdata_event *
perfdata_attrs_of_sample(const struct perfdata_attrs *attrs, const uint8_t *start, size_t size)
{
	if (attrs->all->len < 2)
		return attrs->all->len ? attrs->all->pdata[0] : NULL;
	/* All events of a file keep their id at the same place. */
	const struct perfdata_event *first = attrs->all->pdata[0];
	struct cursor bytes = { start, size };
	cursor_skip(&bytes, first->id_offset);
	uint64_t id = cursor_u64(&bytes);
	return id && first->id_offset ? id_map_find(&attrs->by_id, id) : first;
}

/* The first event of a PMU, or NULL. */
const struct perf_event_attr *perfdata_attrs_of_type(const struct perfdata_attrs *attrs,
						     uint64_t type);
