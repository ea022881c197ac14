#include "record/perf/event.h"

#include "perfdata/writer_records.h"
#include "record/core/error.h"
#include "record/core/resource_limits.h"
#include "record/perf/refusal.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* PERF_FORMAT_LOST, which older headers lack. */
#define READ_FORMAT_LOST (UINT64_C(1) << 4)

/* For estimating the need for descriptors. */
enum { EVENTS_MAX = 4, OTHER_FILES = 64 + SPARE_FILES };

/* For a slot without an event. The kernel's ids count up from 1. */
#define UNUSED_ID (UINT64_C(1) << 47)

static int open_slot(const struct perf_event_attr *attr, const struct target *target,
		     const struct target_slot *slot)
{
	union {
		struct perf_event_attr attr;
		uint8_t bytes[PERFDATA_WRITER_ATTR_SIZE];
	} sized;
	memset(&sized, 0, sizeof(sized));
	sized.attr = *attr;
	unsigned long cgroup = target->kind == TARGET_CGROUPS ? PERF_FLAG_PID_CGROUP : 0;
	int fd = (int)syscall(SYS_perf_event_open, &sized.attr, slot->pid, slot->cpu, -1,
			      PERF_FLAG_FD_CLOEXEC | cgroup);
	if (fd < 0 || resource_limits_can_keep(fd))
		return fd;
	close(fd);
	errno = EMFILE;
	return -1;
}

static bool explain_refusal(const struct event *event, const struct target *target, int cause,
			    GError **error)
{
	const struct target_slot *slot = &target->slots[event->count];
	bool is_first = event->count < target->ring_count;
	if (cause == EMFILE && target->kind == TARGET_TASKS && !is_first)
		return obstacle_set(
			error, "raise the limit with ulimit -n, or choose some with -t",
			"%u threads on %u CPUs need up to %u open files",
			target->slot_count / MAX(target->ring_count, 1), target->ring_count,
			(target->slot_count + target->ring_count) * EVENTS_MAX + OTHER_FILES);
	if (cause == EBUSY && target->kind == TARGET_CGROUPS && !is_first)
		return obstacle_set(error, "name one that contains them all",
				    "%s can follow only one cgroup", event->name);
	if ((cause == ENOENT || cause == EINVAL) && target->kind == TARGET_CGROUPS)
		return obstacle_set(error,
				    "it needs CONFIG_CGROUP_PERF, and the perf_event hierarchy or "
				    "a controller in the v2 root's cgroup.subtree_control",
				    "the kernel cannot open %s on this cgroup", event->name);
	struct refusal_setting setting = refusal_read_setting();
	setting.is_cpu_wide = slot->pid < 0 || target->kind == TARGET_CGROUPS;
	return refusal_explain(event->name, &event->attr, cause, &setting, error);
}

/* A thread that is `late` may have inherited the event, and Intel PT then refuses a second. */
static bool open_next_slot(struct event *event, const struct target *target, bool late,
			   GError **error)
{
	unsigned index = event->count;
	int fd = open_slot(&event->attr, target, &target->slots[index]);
	/* Newest first, since a kernel that lacks one feature lacks the later ones too. */
	if (fd < 0 && errno == EINVAL && !index) {
		event->attr.read_format &= ~READ_FORMAT_LOST;
		event->lacks_lost_count = true;
		fd = open_slot(&event->attr, target, &target->slots[index]);
	}
	if (fd < 0 && errno == EINVAL && !index && event->attr.cgroup) {
		event->attr.cgroup = 0;
		event->lacks_cgroups = true;
		fd = open_slot(&event->attr, target, &target->slots[index]);
	}
	if (fd < 0 &&
	    !(target->kind == TARGET_TASKS && (errno == ESRCH || (late && errno == EBUSY))))
		return explain_refusal(event, target, errno, error);
	event->fds[event->count++] = fd;
	event->ids[index] = UNUSED_ID;
	if (fd >= 0 && (ioctl(fd, PERF_EVENT_IOC_ID, &event->ids[index]) < 0 ||
			(event->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) < 0)))
		return obstacle_set(error, NULL, "the kernel cannot set up %s: %s", event->name,
				    g_strerror(errno));
	return true;
}

bool event_extend(struct event *event, const struct target *target, GError **error)
{
	bool late = event->count > 0;
	event->fds = g_renew(int, event->fds, target->slot_count);
	event->ids = g_renew(uint64_t, event->ids, target->slot_count);
	while (event->count < target->slot_count) {
		if (!open_next_slot(event, target, late, error))
			return false;
	}
	return true;
}

bool event_apply_filter(struct event *event, const char *filter)
{
	for (unsigned i = 0; i < event->count; i++) {
		if (event->fds[i] >= 0 &&
		    ioctl(event->fds[i], PERF_EVENT_IOC_SET_FILTER, filter) < 0)
			return false;
	}
	g_free(event->filter);
	event->filter = g_strdup(filter);
	return true;
}

struct event *event_open(const char *name, const struct perf_event_attr *attr,
			 const struct target *target, GError **error)
{
	g_autoptr(Event) event = g_new0(struct event, 1);
	event->name = g_strdup(name);
	event->attr = *attr;
	event->attr.size = PERFDATA_WRITER_ATTR_SIZE;
	event->attr.sample_period = 1;
	event->attr.sample_type |= PERFDATA_WRITER_SAMPLE_TYPE | PERF_SAMPLE_IP;
	event->attr.sample_id_all = 1;
	event->attr.read_format = PERF_FORMAT_ID | READ_FORMAT_LOST;
	event->attr.inherit = target->inherit;
	event->attr.enable_on_exec = attr->disabled && target->starts_at_exec;
	event->attr.cgroup = attr->task && target->names_cgroups;
	return event_extend(event, target, error) ? g_steal_pointer(&event) : NULL;
}

void event_close(struct event *event)
{
	if (!event)
		return;
	for (unsigned i = 0; i < event->count; i++) {
		if (event->fds[i] >= 0)
			close(event->fds[i]);
	}
	g_free(event->filter);
	g_free(event->fds);
	g_free(event->ids);
	g_free(event->name);
	g_free(event);
}

void event_enable(const struct event *event)
{
	for (unsigned i = 0; i < event->count; i++)
		ioctl(event->fds[i], PERF_EVENT_IOC_ENABLE, 0);
}

void event_disable(const struct event *event)
{
	for (unsigned i = 0; i < event->count; i++)
		ioctl(event->fds[i], PERF_EVENT_IOC_DISABLE, 0);
}

struct event_counts event_read(const struct event *event, unsigned slot)
{
	struct {
		uint64_t value, id, lost;
	} values = { 0 };
	if (read(event->fds[slot], &values, sizeof(values)) < 0)
		return (struct event_counts){ 0 };
	return (struct event_counts){ .occurrences = values.value, .lost = values.lost };
}

struct perf_event_attr event_dummy_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
}

struct perf_event_attr event_sideband_attr(void)
{
	struct perf_event_attr attr = event_dummy_attr();
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	return attr;
}

void event_use_bpf_clock(struct perf_event_attr *attr)
{
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}
