/* The time that threads spent switched out, from the kernel's context-switch records. */
#pragma once

#include "perfdata/record.h"

#include <glib.h>

/* In nanoseconds. `blocked` includes the wait for a processor after waking. */
struct off_cpu {
	uint64_t blocked, preempted;
};

/* One stretch, which ends when the thread runs again. */
struct off_cpu_stretch {
	uint64_t duration;
	bool is_preempted;
};

static inline void off_cpu_add(struct off_cpu *sum, struct off_cpu_stretch stretch)
{
	*(stretch.is_preempted ? &sum->preempted : &sum->blocked) += stretch.duration;
}

/* Makes the table of the threads that are switched out. Empty it when records are lost. */
GHashTable *off_cpu_create_departures(void);
/* Takes a switch record. True if it ends a stretch whose start is on record. */
bool off_cpu_take_switch(GHashTable *departures, const struct perfdata_record *record,
			 struct off_cpu_stretch *ret);
