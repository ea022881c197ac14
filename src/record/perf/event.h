/* One perf event, opened on every slot of a target. */
#pragma once

#include "record/target/target.h"

#include <linux/perf_event.h>
#include <stdint.h>

struct event {
	char *name;
	/* As the kernel accepted it. */
	struct perf_event_attr attr;
	/* Optional features that the kernel refused. */
	bool lacks_lost_count, lacks_cgroups;
	/* For PERF_EVENT_IOC_SET_FILTER, or NULL. */
	char *filter;
	/* It is enabled, and the kernel discards its records until event_set_start. */
	bool awaits_ring;
	/* One for each slot. A descriptor is -1 if the thread had gone or inherited the event. */
	int *fds;
	uint64_t *ids;
	unsigned count;
};

/*
 * `attr` gives what is particular to the event; the fields that all our events share, and those
 * that follow from the target, are added. A refusal is an obstacle that names its cause.
 */
struct event *event_open(const char *name, const struct perf_event_attr *attr,
			 const struct target *target, GError **error);
/* Opens the slots that have been added to the target since. */
bool event_extend(struct event *event, const struct target *target, GError **error);
/* Sets a tracepoint filter on every slot, present or future. False with errno set. */
bool event_apply_filter(struct event *event, const char *filter);
void event_close(struct event *event);
typedef struct event Event;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Event, event_close)

/* These reach inherited copies too. */
void event_enable(const struct event *event);
void event_disable(const struct event *event);

struct event_counts {
	uint64_t occurrences;
	/* Records that found the ring full. Zero before Linux 6.0, which does not count them. */
	uint64_t lost;
};

struct event_counts event_read(const struct event *event, unsigned slot);

/* Reports nothing. */
struct perf_event_attr event_dummy_attr(void);
/* Mappings, names, forks and exits. They come from an event of their own, which is never paused. */
struct perf_event_attr event_sideband_attr(void);
#define EVENT_SIDEBAND_NAME "dummy:u"
/* See `uses_bpf_clock` in struct engine. */
void event_use_bpf_clock(struct perf_event_attr *attr);
