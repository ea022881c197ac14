/* Who ran on each processor, and when. Built by the first pass, and only read afterwards. */
#pragma once

#include "timeline/threads.h"

struct time_slice {
	uint64_t start, end;
	/* NULL where switch records were lost, so that any thread may have run. */
	const struct process *process;
	int32_t tid;
	/* When the thread left another processor to come here; 0 if it last ran on this one. */
	uint64_t migration_time;
};

struct schedule;

struct schedule *schedule_create(void);
void schedule_destroy(struct schedule *schedule);

/* Follows switches, execs, exits and lost records. `thread` is the event's. */
void schedule_apply(struct schedule *schedule, const struct side_event *event,
		    const struct recorded_thread *thread);

/* A processor's slices (struct time_slice) in order; NULL if nothing is known to have run there. */
GArray *schedule_slices(const struct schedule *schedule, int32_t cpu);

/*
 * The index of the first slice that user code with this trace time can belong to. The time that PT
 * gives on a restart is earlier than the switch-in record, so slices meet at the switch-out.
 */
guint time_slices_find(const GArray *slices, uint64_t time);

/* The mappings that trace with this time ran with; NULL if the slice's thread is not known. */
const struct address_space *time_slice_space(const struct time_slice *slice, uint64_t time);
