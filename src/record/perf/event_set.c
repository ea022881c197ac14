#include "record/perf/event_set.h"

#include "record/core/error.h"
#include "record/perf/duplicates.h"

#include <errno.h>
#include <sys/ioctl.h>

#define RAISE_LOCK_LIMIT "raise ulimit -l: sudo prlimit --memlock=unlimited --pid $$"

/* We are woken when a ring is a quarter full, which leaves the rest for us to be late in. */
enum { WAKE_FRACTION = 4 };
enum { SETTLING_ROUNDS = 48, SETTLING_US = 500000 };

const struct event *event_set_owner(const struct event_set *set)
{
	return g_ptr_array_index(set->events, 0);
}

static void unmap_rings(struct event_set *set)
{
	for (unsigned i = 0; i < set->target->ring_count; i++) {
		aux_ring_unmap(&set->rings[i].aux);
		data_ring_unmap(&set->rings[i].data);
	}
}

/* Returns 0 or an errno. */
static int map_rings(struct event_set *set)
{
	for (unsigned i = 0; i < set->target->ring_count; i++) {
		struct event_set_ring *ring = &set->rings[i];
		int fd = event_set_owner(set)->fds[i];
		if (!data_ring_map(&ring->data, fd, set->sizes.data) ||
		    (set->sizes.aux && !aux_ring_map(&ring->aux, &ring->data, fd, set->sizes.aux,
						     set->sizes.overwrites)))
			return errno;
	}
	return 0;
}

static bool redirect(const struct event_set *set, const struct event *event, unsigned first_slot,
		     GError **error)
{
	for (unsigned i = first_slot; i < event->count; i++) {
		int owner = event_set_owner(set)->fds[set->target->slots[i].ring];
		if (event->fds[i] >= 0 &&
		    ioctl(event->fds[i], PERF_EVENT_IOC_SET_OUTPUT, owner) < 0)
			return obstacle_set(error, NULL, "%s cannot share a ring: %s", event->name,
					    g_strerror(errno));
	}
	return true;
}

static bool explain_map_failure(int cause, GError **error)
{
	if (cause == EPERM)
		return obstacle_set(error, RAISE_LOCK_LIMIT,
				    "the locked-memory limit leaves no room for the rings");
	return obstacle_set(error, NULL, "the rings cannot be mapped: %s", g_strerror(cause));
}

/* Moves a thread that lived to be opened on every CPU to the front, where the rings are. */
static bool choose_ring_owner(struct event_set *set, struct event *owner, GError **error)
{
	unsigned rings = set->covered.ring_count;
	unsigned first = 0;
	while (first < owner->count && owner->fds[first + rings - 1] < 0)
		first += rings;
	if (first == owner->count)
		return record_fail(error, "the target ended before it could be traced");
	for (unsigned i = 0; first && i < rings; i++) {
		struct target_slot slot = set->covered.slots[i];
		int fd = owner->fds[i];
		uint64_t id = owner->ids[i];
		set->covered.slots[i] = set->covered.slots[first + i];
		owner->fds[i] = owner->fds[first + i];
		owner->ids[i] = owner->ids[first + i];
		set->covered.slots[first + i] = slot;
		owner->fds[first + i] = fd;
		owner->ids[first + i] = id;
	}
	return true;
}

/*
 * A thread that started while an event was being opened has inherited all, some or none of its
 * slots, and nothing says which. So it gets its own, and what it then reports twice is dropped.
 * clone copies the events well before the new thread shows in /proc, hence the wait.
 */
static bool cover_new_threads(struct event_set *set, GError **error)
{
	if (set->covered.kind != TARGET_TASKS)
		return true;
	int64_t deadline = g_get_monotonic_time() + SETTLING_US;
	bool is_late = false;
	for (unsigned round = 0, first_new = 0; round < SETTLING_ROUNDS; round++) {
		is_late |= !target_await_clones(set->target, first_new, deadline);
		first_new = set->covered.slot_count;
		bool has_grown = target_add_new_threads(&set->covered);
		set->is_unsettled = has_grown || is_late;
		if (!has_grown)
			break;
		if (!set->duplicates)
			set->duplicates = duplicates_create();
		for (unsigned i = 0; i < set->events->len; i++) {
			struct event *event = g_ptr_array_index(set->events, i);
			if (!event_extend(event, set->target, error) ||
			    (!event->awaits_ring && !redirect(set, event, first_new, error)))
				return false;
		}
	}
	return true;
}

static bool open_owner(struct event_set *set, const char *name, struct perf_event_attr attr,
		       GError **error)
{
	for (;;) {
		/* The watermarks are fixed at opening, so each size needs a new event. */
		attr.watermark = 1;
		attr.wakeup_watermark = (uint32_t)(set->sizes.data / WAKE_FRACTION);
		attr.aux_watermark =
			set->sizes.overwrites ? 0 : (uint32_t)(set->sizes.aux / WAKE_FRACTION);
		struct event *owner = event_open(name, &attr, set->target, error);
		if (!owner)
			return false;
		g_ptr_array_add(set->events, owner);
		if (!choose_ring_owner(set, owner, error))
			return false;
		int cause = map_rings(set);
		if (!cause)
			return redirect(set, owner, set->target->ring_count, error);
		unmap_rings(set);
		event_set_truncate(set, 0);
		set->is_at_lock_limit |= cause == EPERM;
		if ((cause != EPERM && cause != ENOMEM) || !ring_sizes_shrink(&set->sizes))
			return explain_map_failure(cause, error);
	}
}

struct event_set *event_set_create(const char *name, const struct perf_event_attr *attr,
				   const struct target *target, struct ring_sizes sizes,
				   GError **error)
{
	g_autoptr(EventSet) set = g_new0(struct event_set, 1);
	target_init_copy(&set->covered, target);
	set->target = &set->covered;
	set->events = g_ptr_array_new_with_free_func((GDestroyNotify)event_close);
	set->rings = g_new0(struct event_set_ring, target->ring_count);
	set->sizes = set->wanted_sizes = sizes;
	if (!open_owner(set, name, *attr, error) || !cover_new_threads(set, error))
		return NULL;
	return g_steal_pointer(&set);
}

void event_set_destroy(struct event_set *set)
{
	if (!set)
		return;
	unmap_rings(set);
	g_ptr_array_unref(set->events);
	duplicates_destroy(set->duplicates);
	target_deinit(&set->covered);
	g_free(set->rings);
	g_free(set);
}

bool event_set_add(struct event_set *set, const char *name, const struct perf_event_attr *attr,
		   GError **error)
{
	struct perf_event_attr opened = *attr;
	opened.use_clockid = event_set_owner(set)->attr.use_clockid;
	opened.clockid = event_set_owner(set)->attr.clockid;
	opened.disabled = attr->disabled && set->target->kind != TARGET_TASKS;
	g_autoptr(Event) event = event_open(name, &opened, set->target, error);
	if (!event)
		return false;
	event->awaits_ring = opened.disabled != attr->disabled;
	if (!event->awaits_ring && !redirect(set, event, 0, error))
		return false;
	g_ptr_array_add(set->events, g_steal_pointer(&event));
	return cover_new_threads(set, error);
}

void event_set_truncate(struct event_set *set, unsigned count)
{
	g_ptr_array_set_size(set->events, (int)count);
}

static void enable(const struct event_set *set, const struct event *event)
{
	event_enable(event);
	if (set->target->kind != TARGET_TASKS)
		return;
	/* Intel PT cannot be opened enabled, so the copies that were being made get a second try.
	 */
	target_await_clones(set->target, 0, g_get_monotonic_time() + SETTLING_US);
	event_enable(event);
}

void event_set_start(struct event_set *set, const struct messages *messages)
{
	for (unsigned i = 0; i < set->events->len; i++) {
		const struct event *event = g_ptr_array_index(set->events, i);
		for (unsigned slot = 0; set->duplicates && slot < event->count; slot++)
			duplicates_add_id(set->duplicates, event->ids[slot],
					  i * set->target->ring_count +
						  set->target->slots[slot].ring);
		if (event->attr.disabled && !set->target->starts_at_exec)
			enable(set, event);
		g_autoptr(GError) error = NULL;
		if (event->awaits_ring && !redirect(set, event, 0, &error))
			messages_note(messages, "records are missing: %s", error->message);
	}
}

char *event_set_advise_on_size(const struct event_set *set, const char *option)
{
	return set && set->is_at_lock_limit ? g_strdup(RAISE_LOCK_LIMIT)
					    : g_strconcat("enlarge it with ", option, NULL);
}

void event_set_note_old_kernel(const struct event_set *set, const struct messages *messages)
{
	bool lacks_cgroups = false;
	for (unsigned i = 0; i < set->events->len; i++)
		lacks_cgroups |= ((const struct event *)set->events->pdata[i])->lacks_cgroups;
	if (event_set_owner(set)->lacks_lost_count)
		messages_note(messages,
			      "this kernel is too old to count records lost at the very end (Linux "
			      "6.0)%s",
			      lacks_cgroups ? " or name short-lived cgroups (Linux 5.7)" : "");
}

bool event_set_is_duplicate(const struct event_set *set, const struct perf_event_header *record)
{
	return set->duplicates && duplicates_has(set->duplicates, record);
}

void event_set_disable(const struct event_set *set)
{
	for (unsigned i = 0; i < set->events->len; i++)
		event_disable(g_ptr_array_index(set->events, i));
}

uint64_t event_set_lost(const struct event_set *set, unsigned ring)
{
	uint64_t lost = 0;
	for (unsigned slot = 0; slot < set->target->slot_count; slot++) {
		if (set->target->slots[slot].ring != ring)
			continue;
		for (unsigned i = 0; i < set->events->len; i++)
			lost += event_read(g_ptr_array_index(set->events, i), slot).lost;
	}
	return lost;
}

GArray *event_set_describe(const struct event_set *set)
{
	GArray *descriptions = g_array_new(false, false, sizeof(struct perfdata_writer_event));
	for (unsigned i = 0; i < set->events->len; i++) {
		const struct event *event = g_ptr_array_index(set->events, i);
		struct perfdata_writer_event description = { event->name, event->attr, event->ids,
							     event->count };
		g_array_append_val(descriptions, description);
	}
	return descriptions;
}
