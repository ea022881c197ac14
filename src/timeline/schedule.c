#include "timeline/schedule.h"

struct processor {
	GArray *slices;
	uint64_t last_record_time;
};

struct departure {
	uint64_t time;
	int32_t cpu;
};

struct schedule {
	GHashTable *by_cpu;
	GHashTable *departures; /* tid -> the last of a thread that is not running */
	bool has_several_threads;
};

static void destroy_processor(void *data)
{
	struct processor *processor = data;
	g_array_unref(processor->slices);
	g_free(processor);
}

struct schedule *schedule_create(void)
{
	struct schedule *schedule = g_new0(struct schedule, 1);
	schedule->by_cpu = g_hash_table_new_full(NULL, NULL, NULL, destroy_processor);
	schedule->departures = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return schedule;
}

void schedule_destroy(struct schedule *schedule)
{
	if (!schedule)
		return;
	g_hash_table_unref(schedule->by_cpu);
	g_hash_table_unref(schedule->departures);
	g_free(schedule);
}

GArray *schedule_slices(const struct schedule *schedule, int32_t cpu)
{
	const struct processor *processor =
		g_hash_table_lookup(schedule->by_cpu, GINT_TO_POINTER(cpu));
	return processor && processor->slices->len ? processor->slices : NULL;
}

static struct processor *get_processor(struct schedule *schedule, int32_t cpu)
{
	struct processor *processor = g_hash_table_lookup(schedule->by_cpu, GINT_TO_POINTER(cpu));
	if (!processor) {
		processor = g_new0(struct processor, 1);
		processor->slices = g_array_new(false, false, sizeof(struct time_slice));
		g_hash_table_insert(schedule->by_cpu, GINT_TO_POINTER(cpu), processor);
	}
	return processor;
}

/* NULL if the processor runs nothing that is traced. */
static struct time_slice *open_slice(const struct processor *processor)
{
	GArray *slices = processor->slices;
	struct time_slice *last =
		slices->len ? &g_array_index(slices, struct time_slice, slices->len - 1) : NULL;
	return last && last->end == UINT64_MAX ? last : NULL;
}

static void switch_to(struct processor *processor, uint64_t time, const struct process *process,
		      int32_t tid)
{
	struct time_slice *open = open_slice(processor);
	if (open && open->tid == tid && open->process == process)
		return;
	if (open)
		open->end = time;
	struct time_slice slice = { time, UINT64_MAX, process, tid };
	g_array_append_val(processor->slices, slice);
}

static void follow_migration(struct schedule *schedule, const struct side_event *event,
			     struct time_slice *open)
{
	void *key = GINT_TO_POINTER(event->tid);
	if (event->type == SIDE_SWITCH_OUT) {
		const struct departure departure = { event->time, event->cpu };
		g_hash_table_insert(schedule->departures, key,
				    g_memdup2(&departure, sizeof(departure)));
	} else if (event->type == SIDE_SWITCH_IN) {
		const struct departure *last = g_hash_table_lookup(schedule->departures, key);
		if (last && last->cpu != event->cpu)
			open->migration_time = last->time;
		g_hash_table_remove(schedule->departures, key);
	}
}

void schedule_apply(struct schedule *schedule, const struct side_event *event,
		    const struct recorded_thread *thread)
{
	if (event->cpu == PERFDATA_NO_ID)
		return;
	schedule->has_several_threads |=
		event->type == SIDE_FORK || (event->type == SIDE_SWITCH_IN && thread->index);
	struct processor *processor = get_processor(schedule, event->cpu);
	struct time_slice *open = open_slice(processor);
	bool is_syscall = event->type == SIDE_SYSCALL || event->type == SIDE_SYSCALL_EXIT;

	if (event->type == SIDE_LOST) {
		if (schedule->has_several_threads && processor->slices->len)
			switch_to(processor, processor->last_record_time, NULL, PERFDATA_NO_ID);
	} else if (event->type == SIDE_SWITCH_OUT || event->type == SIDE_EXIT) {
		if (open && (open->tid == event->tid || !open->process))
			open->end = event->time;
	} else if (event->type == SIDE_SWITCH_IN || event->type == SIDE_EXEC ||
		   (is_syscall && open && !open->process)) {
		switch_to(processor, event->time, thread->process, event->tid);
	}
	follow_migration(schedule, event, open_slice(processor));
	processor->last_record_time = event->time;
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

const struct address_space *time_slice_space(const struct time_slice *slice, uint64_t time)
{
	return slice->process ? process_space_at(slice->process, MAX(time, slice->start)) : NULL;
}
