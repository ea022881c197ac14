#include "record/engines/translate/site_triggers.h"

G_STATIC_ASSERT((int)SITES_MAX_LOOKUPS < (int)TRIGGER_NUMBERS);

struct site_triggers {
	struct triggers *all;
	struct trigger_watch_setup code;
};

static uint64_t duration_of(const struct site_triggers *triggers, unsigned number)
{
	return g_array_index(triggers->code.durations, uint64_t, number - 1);
}

/* Of several triggers at one site, the first counts; of those that time it, the shortest. */
static void tag_site(void *context, G_GNUC_UNUSED const struct perfdata_writer_trailer *thread,
		     G_GNUC_UNUSED uint64_t address, unsigned kinds, struct site_tag *tag)
{
	const struct site_triggers *triggers = context;
	for (unsigned number = triggers->code.lookups->len; number > 0; number--) {
		if (!(kinds & SITE_FIRST_LOOKUP << (number - 1)))
			continue;
		if (!duration_of(triggers, number))
			tag->trigger = number;
		else if (!tag->timed_trigger ||
			 duration_of(triggers, number) <= duration_of(triggers, tag->timed_trigger))
			tag->timed_trigger = number;
	}
}

static void check_names(void *context)
{
	const struct site_triggers *triggers = context;
	triggers_warn_of_misses(triggers->all);
}

struct site_triggers *site_triggers_create(struct triggers *triggers, struct watched_sites *sites,
					   struct sink *sink, const struct trace_clock *clock,
					   struct runtime_setup *setup)
{
	if (!triggers_watch_code(triggers))
		return NULL;
	struct site_triggers *own = g_new(struct site_triggers, 1);
	*own = (struct site_triggers){ triggers, triggers_hand_over_code(triggers) };
	own->code.sink = sink;
	const GPtrArray *lookups = own->code.lookups;
	for (unsigned number = 1; number <= lookups->len; number++) {
		unsigned __int128 ticks =
			((unsigned __int128)duration_of(own, number) << clock->shift) / clock->mult;
		setup->trigger_ticks[number] = (uint64_t)MIN(ticks, INT64_MAX);
	}
	watched_sites_add_user(sites, &(struct site_user){ (void *)lookups->pdata, lookups->len,
							   tag_site, own, check_names });
	return own;
}

void site_triggers_destroy(struct site_triggers *triggers)
{
	g_free(triggers);
}

void site_triggers_fire(const struct site_triggers *triggers,
			const struct perfdata_writer_trailer *thread, uint32_t number)
{
	if (!triggers || number - 1 >= triggers->code.causes->len)
		return;
	const struct extension_event at = { thread->time, (int32_t)thread->pid,
					    (int32_t)thread->tid, -1 };
	snapshots_trigger(triggers->code.sink->store.snapshots,
			  triggers->code.causes->pdata[number - 1], &at);
}
