/* The events that a recording declares, and which of them each record belongs to. */
#pragma once

#include "base/cursor.h"

#include <glib.h>
#include <linux/perf_event.h>

struct perfdata_attrs {
	GPtrArray *all;	   /* struct perf_event_attr */
	GHashTable *by_id; /* id -> one of `all` */
};

void perfdata_attrs_init(struct perfdata_attrs *attrs);
void perfdata_attrs_deinit(struct perfdata_attrs *attrs);

/* `attr` may be of any size that a kernel has had. */
void perfdata_attrs_add(struct perfdata_attrs *attrs, struct cursor attr, struct cursor ids);

/* The event that wrote the kernel record with this body; NULL if the recording has none such. */
const struct perf_event_attr *perfdata_attrs_of_record(const struct perfdata_attrs *attrs,
						       uint32_t type, struct cursor body);

/* The first event of a PMU, or NULL. */
const struct perf_event_attr *perfdata_attrs_of_type(const struct perfdata_attrs *attrs,
						     uint64_t type);
