/* Finds the places in the source of a thread's addresses, and so of its calls. */
#pragma once

#include "flow/event.h"
#include "symbols/source_place.h"

struct call_sites *call_sites_create(void);
void call_sites_destroy(struct call_sites *sites);

/* NULL where no debug data covers the address. */
const struct source_place *call_sites_find(struct call_sites *sites, const struct thread *thread,
					   uint64_t address);
/* Gives each call from index `first` on its `site`. They are `thread`'s, and have just happened. */
void call_sites_fill(struct call_sites *sites, const struct thread *thread,
		     struct flow_batch *batch, size_t first);

/* Adds printable lines (char *), one for each file whose debug data was wanted and is broken. */
void call_sites_list_problems(const struct call_sites *sites, GPtrArray *lines);
