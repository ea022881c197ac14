#include "timeline/schedule.h"

struct schedule {
	GHashTable *by_cpu;
};

struct schedule *schedule_create(void)
{
	struct schedule *schedule = g_new(struct schedule, 1);
	schedule->by_cpu = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	return schedule;
}

void schedule_destroy(struct schedule *schedule)
{
	if (!schedule)
		return;
	g_hash_table_unref(schedule->by_cpu);
	g_free(schedule);
}

GArray *schedule_slices(const struct schedule *schedule, int32_t cpu)
{
	return g_hash_table_lookup(schedule->by_cpu, GINT_TO_POINTER(cpu));
}

static struct time_slice *last_slice(const struct schedule *schedule, int32_t cpu)
{
	GArray *slices = schedule_slices(schedule, cpu);
	return slices ? &g_array_index(slices, struct time_slice, slices->len - 1) : NULL;
}

static void switch_in(struct schedule *schedule, const struct side_event *event,
		      const struct thread *thread)
{
	struct time_slice *last = last_slice(schedule, event->cpu);
	if (last && last->end == UINT64_MAX) {
		if (last->tid == event->tid && last->process == thread->process)
			return;
		last->end = event->time;
	}
	if (!last)
		g_hash_table_insert(schedule->by_cpu, GINT_TO_POINTER(event->cpu),
				    g_array_new(false, false, sizeof(struct time_slice)));
	struct time_slice slice = { event->time, UINT64_MAX, thread->process, event->tid };
	g_array_append_val(schedule_slices(schedule, event->cpu), slice);
}

static void switch_out(struct schedule *schedule, const struct side_event *event)
{
	struct time_slice *last = last_slice(schedule, event->cpu);
	if (last && last->end == UINT64_MAX && last->tid == event->tid)
		last->end = event->time;
}

void schedule_apply(struct schedule *schedule, const struct side_event *event,
		    const struct thread *thread)
{
	if (event->cpu == PERFDATA_NO_ID || event->tid == PERFDATA_NO_ID)
		return;
	if (event->type == SIDE_SWITCH_IN || event->type == SIDE_EXEC)
		switch_in(schedule, event, thread);
	else if (event->type == SIDE_SWITCH_OUT || event->type == SIDE_EXIT)
		switch_out(schedule, event);
}

guint time_slices_find(const GArray *slices, uint64_t time)
{
	guint low = 0;
	for (guint high = slices->len - 1; low < high;) {
		guint middle = low + (high - low) / 2;
		if (g_array_index(slices, struct time_slice, middle).end > time)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}
