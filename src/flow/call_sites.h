/* Maps a thread's addresses to source files and lines, with a cache. */
#pragma once

#include "flow/event.h"
#include "symbols/source_place.h"

struct call_sites *call_sites_create(void);
void call_sites_destroy(struct call_sites *sites);

/* NULL where no debug data covers the address. */
const struct source_place *call_sites_find(struct call_sites *sites,
					   const struct recorded_thread *thread, uint64_t address);
/* Sets `site` in the calls from index `first` on. They must be from `thread`'s current item. */
void call_sites_fill(struct call_sites *sites, const struct recorded_thread *thread,
		     struct flow_batch *batch, size_t first);

/* Adds printable lines (char *), one for each file whose debug data was wanted and is broken. */
void call_sites_list_problems(const struct call_sites *sites, GPtrArray *lines);
