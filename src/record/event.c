#include "record/event.h"

#include "perfdata/writer_records.h"
#include "record/obstacle.h"
#include "record/refusal.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* PERF_FORMAT_LOST, which older headers lack. */
#define READ_FORMAT_LOST (UINT64_C(1) << 4)

static int open_slot(const struct perf_event_attr *attr, const struct target_slot *slot)
{
	union {
		struct perf_event_attr attr;
		uint8_t bytes[PERFDATA_WRITER_ATTR_SIZE];
	} sized;
	memset(&sized, 0, sizeof(sized));
	sized.attr = *attr;
	return (int)syscall(SYS_perf_event_open, &sized.attr, slot->pid, slot->cpu, -1,
			    PERF_FLAG_FD_CLOEXEC);
}

static bool open_next_slot(struct event *event, const struct target *target, GError **error)
{
	const struct target_slot *slot = &target->slots[event->count];
	int fd = open_slot(&event->attr, slot);
	if (fd < 0 && errno == EINVAL && event->count == 0) {
		event->attr.read_format &= ~READ_FORMAT_LOST;
		fd = open_slot(&event->attr, slot);
	}
	if (fd < 0) {
		int cause = errno;
		struct refusal_setting setting = refusal_read_setting();
		return refusal_explain(event->name, &event->attr, cause, &setting, error);
	}
	event->fds[event->count++] = fd;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &event->ids[event->count - 1]) < 0)
		return obstacle_set(error, NULL, "the kernel gives no id for %s: %s", event->name,
				    g_strerror(errno));
	return true;
}

struct event *event_open(const char *name, const struct perf_event_attr *attr,
			 const struct target *target, GError **error)
{
	g_autoptr(Event) event = g_new0(struct event, 1);
	event->name = g_strdup(name);
	event->fds = g_new(int, target->slot_count);
	event->ids = g_new0(uint64_t, target->slot_count);

	event->attr = *attr;
	event->attr.size = PERFDATA_WRITER_ATTR_SIZE;
	event->attr.sample_period = 1;
	event->attr.sample_type |= PERFDATA_WRITER_SAMPLE_TYPE | PERF_SAMPLE_IP;
	event->attr.sample_id_all = 1;
	event->attr.read_format = PERF_FORMAT_ID | READ_FORMAT_LOST;
	event->attr.inherit = target->inherit;
	event->attr.enable_on_exec = attr->disabled && target->starts_at_exec;

	while (event->count < target->slot_count) {
		if (!open_next_slot(event, target, error))
			return NULL;
	}
	return g_steal_pointer(&event);
}

void event_close(struct event *event)
{
	if (!event)
		return;
	for (unsigned i = 0; i < event->count; i++)
		close(event->fds[i]);
	g_free(event->fds);
	g_free(event->ids);
	g_free(event->name);
	g_free(event);
}

void event_enable(const struct event *event, unsigned slot)
{
	ioctl(event->fds[slot], PERF_EVENT_IOC_ENABLE, 0);
}

void event_disable(const struct event *event, unsigned slot)
{
	ioctl(event->fds[slot], PERF_EVENT_IOC_DISABLE, 0);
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

struct perf_event_attr event_sideband_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
	};
}
