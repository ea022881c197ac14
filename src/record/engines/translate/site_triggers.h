/* The functions and lines of --trigger, as sites. The runtime times the calls of FUNCTION>TIME. */
#pragma once

#include "decoder/config.h"
#include "record/engines/translate/watched_sites.h"
#include "record/trigger/triggers.h"

/* NULL if there are none. Borrows `triggers` and `sink`, and gives `setup` the times. */
struct site_triggers *site_triggers_create(struct triggers *triggers, struct watched_sites *sites,
					   struct sink *sink, const struct trace_clock *clock,
					   struct runtime_setup *setup);
/* These take NULL. */
void site_triggers_destroy(struct site_triggers *triggers);
/* For REQUEST_TRIGGER. */
void site_triggers_fire(const struct site_triggers *triggers,
			const struct perfdata_writer_trailer *thread, uint32_t number);
