/*
 * Events on one target that share their rings: one data ring per CPU, and perhaps an AUX ring.
 *
 * Enabling an event misses a copy that clone is making just then. The kernel swaps the events of
 * related threads at a context switch, so that copy can pass to the parent, and to all that it
 * starts. On running tasks, added events are therefore opened enabled, and started by giving them
 * their ring. The first has its ring at once, so it should be opened enabled or report nothing.
 */
#pragma once

#include "perfdata/writer.h"
#include "record/core/messages.h"
#include "record/core/ring_size.h"
#include "record/perf/aux_ring.h"
#include "record/perf/event.h"

struct event_set_ring {
	struct data_ring data;
	struct aux_ring aux;
};

struct event_set {
	/* Points to `covered`: the given target, and the threads that started while attaching. */
	const struct target *target;
	struct target covered;
	/* Threads were still starting, or may have been, when we gave up looking for them. */
	bool is_unsettled;
	/* NULL unless a thread may have an event twice. */
	struct duplicates *duplicates;
	/* Of struct event. The first owns the rings. */
	GPtrArray *events;
	/* One for each of the target's rings. */
	struct event_set_ring *rings;
	/* The first are smaller, if memory was short. */
	struct ring_sizes sizes, wanted_sizes;
	/* They shrank for the locked-memory limit, so asking for larger ones is of no use. */
	bool is_at_lock_limit;
};

/* Opens the first event and maps its rings, shrinking them until they fit. */
struct event_set *event_set_create(const char *name, const struct perf_event_attr *attr,
				   const struct target *target, struct ring_sizes sizes,
				   GError **error);
void event_set_destroy(struct event_set *set);
typedef struct event_set EventSet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSet, event_set_destroy)

/* The event gets the first one's clock. */
bool event_set_add(struct event_set *set, const char *name, const struct perf_event_attr *attr,
		   GError **error);
/* Closes the events added since there were `count`. */
void event_set_truncate(struct event_set *set, unsigned count);
const struct event *event_set_owner(const struct event_set *set);
/* Starts the events, unless an exec is to do so. */
void event_set_start(struct event_set *set, const struct messages *messages);
/* What to do about full rings, given the form of -m that sizes them. `set` is NULL for rings that
 * are not locked memory. The caller frees it. */
char *event_set_advise_on_size(const struct event_set *set, const char *option);
/* Notes what an old kernel keeps from the recording. */
void event_set_note_old_kernel(const struct event_set *set, const struct messages *messages);
/* Whether a record only repeats the one before it. Takes each ring's records in their order. */
bool event_set_is_duplicate(const struct event_set *set, const struct perf_event_header *record);
/* Stops every event, which also brings the heads of the AUX rings up to date. */
void event_set_disable(const struct event_set *set);
/* The kernel's own count of the records that did not fit in a data ring. */
uint64_t event_set_lost(const struct event_set *set, unsigned ring);
/* An array of struct perfdata_writer_event, which borrows from the set. */
GArray *event_set_describe(const struct event_set *set);
