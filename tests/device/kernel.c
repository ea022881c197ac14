#include "kernel.h"

#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The attr of Linux 6.1, and the registers that x86-64 can sample. */
enum { ATTR_SIZE = 128, VALID_REGISTERS = 0xff0fff };

void kernel_init(struct kernel *kernel)
{
	scenario_init(&kernel->scenario);
	machine_init(&kernel->machine, kernel->scenario.root);
	recording_init(&kernel->recording, kernel->scenario.recording);
	recording_delay(&kernel->recording, kernel->scenario.delay_s * 1000000000UL);
	if ((long)kernel->recording.stream_count > kernel->machine.processors)
		device_abort("the recording needs %zu processors", kernel->recording.stream_count);
	kernel->replay =
		(struct replay){ .scenario = &kernel->scenario, .recording = &kernel->recording };
}

struct event *kernel_event(const struct kernel *kernel, int fd)
{
	struct event *event = fd < 0 ? NULL : kernel->events;
	while (event && event->fd != fd)
		event = event->next;
	return event;
}

static bool is_pt(const struct kernel *kernel, const struct perf_event_attr *attr)
{
	return kernel->machine.has_pt && attr->type == kernel->machine.pt_type;
}

static bool is_cpu_wide(const struct open_request *request)
{
	return request->pid == -1 || (request->flags & PERF_FLAG_PID_CGROUP);
}

static int task_of(const struct open_request *request)
{
	if (!(request->flags & PERF_FLAG_PID_CGROUP))
		return request->pid;
	char text[32] = "";
	int fd = openat(request->pid, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		device_abort("a cgroup without a process is not modelled");
	close(fd);
	return (int)strtol(text, NULL, 10);
}

static bool is_forbidden(const struct kernel *kernel, const struct open_request *request)
{
	long paranoid = kernel->scenario.paranoid;
	return paranoid > 2 || (paranoid > 1 && !request->attr->exclude_kernel) ||
	       (paranoid > 0 && is_cpu_wide(request));
}

static bool has_pt_event(const struct kernel *kernel, int task)
{
	for (const struct event *event = kernel->events; event; event = event->next)
		if (event->kind == EVENT_PT && !event->is_probe && event->pid == task)
			return true;
	return false;
}

bool kernel_handles(const struct kernel *kernel, const struct open_request *request)
{
	/* A breakpoint watches the real command. */
	if (request->attr->type == PERF_TYPE_BREAKPOINT)
		return false;
	return is_pt(kernel, request->attr) || is_forbidden(kernel, request) ||
	       (!is_cpu_wide(request) && has_pt_event(kernel, request->pid)) ||
	       (kernel->replay.state != REPLAY_IDLE && task_of(request) == kernel->replay.pid);
}

static int copy_attr(struct perf_event_attr *theirs, struct perf_event_attr *ret)
{
	size_t size = theirs->size ? theirs->size : PERF_ATTR_SIZE_VER0;
	bool understood = size >= PERF_ATTR_SIZE_VER0 && size <= PAGE_BYTES;
	for (size_t i = ATTR_SIZE; understood && i < size; i++)
		understood = !((const uint8_t *)theirs)[i];
	if (!understood) {
		theirs->size = ATTR_SIZE;
		return -E2BIG;
	}
	size = size < sizeof(*ret) ? size : sizeof(*ret);
	memcpy(ret, theirs, size);
	if ((ret->sample_type & PERF_SAMPLE_REGS_USER) &&
	    (!ret->sample_regs_user || (ret->sample_regs_user & ~(uint64_t)VALID_REGISTERS)))
		return -EINVAL;
	if ((ret->sample_type & PERF_SAMPLE_STACK_USER) &&
	    (ret->sample_stack_user % 8 || ret->sample_stack_user >= UINT16_MAX))
		return -EINVAL;
	return 0;
}

static int admit_pt(struct kernel *kernel, const struct event *event)
{
	const struct scenario *scenario = &kernel->scenario;
	if (scenario->open_error && kernel->pt_opens++ >= scenario->opens_before_error)
		return -scenario->open_error;
	if (!machine_accepts(&kernel->machine, event->attr.config))
		return -EINVAL;
	for (const struct event *other = kernel->events; other; other = other->next)
		if (other->kind == EVENT_PT &&
		    (other->pid == event->pid || (other->is_cgroup && event->is_cgroup)) &&
		    (other->cpu == event->cpu || other->cpu < 0 || event->cpu < 0))
			return -EBUSY;
	return 0;
}

static enum event_kind kind_of(const struct kernel *kernel, const struct perf_event_attr *attr)
{
	if (is_pt(kernel, attr))
		return EVENT_PT;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return EVENT_SOFTWARE;
	if (attr->type == PERF_TYPE_TRACEPOINT) {
		if ((long)attr->config == machine_tracepoint_id("sys_enter"))
			return EVENT_SYS_ENTER;
		if ((long)attr->config == machine_tracepoint_id("sys_exit"))
			return EVENT_SYS_EXIT;
	}
	device_abort("events of type %u with config %llu are not modelled", attr->type,
		     attr->config);
}

static int admit(struct kernel *kernel, const struct open_request *request, struct event *ret)
{
	int error = copy_attr(request->attr, &ret->attr);
	if (error)
		return error;
	if (is_forbidden(kernel, request))
		return -EACCES;
	if (request->cpu < -1 || request->cpu >= kernel->machine.processors)
		return -EINVAL;
	if (request->pid == -1 || request->group != -1 || !event_format_is_modelled(&ret->attr))
		device_abort("only plain, ungrouped events on tasks and cgroups are modelled");
	ret->kind = kind_of(kernel, &ret->attr);
	ret->is_cgroup = is_cpu_wide(request);
	ret->pid = request->pid ? task_of(request) : gettid();
	ret->cpu = request->cpu;
	ret->is_probe = ret->pid == gettid() || ret->pid == getpid();
	ret->enabled = !ret->attr.disabled;
	return ret->kind == EVENT_PT ? admit_pt(kernel, ret) : 0;
}

int kernel_open(struct kernel *kernel, const struct open_request *request)
{
	struct event event = { .next = kernel->events };
	int error = admit(kernel, request, &event);
	if (error) {
		scenario_log(&kernel->scenario, "refused type=%u error=%s", request->attr->type,
			     strerrorname_np(-error));
		return error;
	}
	event.fd = eventfd(0, request->flags & PERF_FLAG_FD_CLOEXEC ? EFD_CLOEXEC : 0);
	if (event.fd < 0)
		return -errno;
	event.id = ++kernel->last_id;
	kernel->events = memcpy(device_resize(NULL, sizeof(event)), &event, sizeof(event));
	if (event.kind == EVENT_PT && !event.is_probe) {
		scenario_log(&kernel->scenario, "opened cpu=%d config=%#llx exclude_kernel=%d",
			     event.cpu, event.attr.config, (int)event.attr.exclude_kernel);
		if (kernel->replay.state == REPLAY_IDLE)
			replay_begin(&kernel->replay, event.pid);
	}
	return event.fd;
}

static bool exceeds_lock_limit(const struct kernel *kernel, size_t more)
{
	size_t locked = more;
	for (const struct event *event = kernel->events; event; event = event->next)
		if (event->owns_ring)
			locked += event->ring->main.size + event->ring->aux.size;
	long limit = kernel->scenario.locked_pages;
	return limit >= 0 && locked > (size_t)limit * PAGE_BYTES;
}

static int check_map(const struct kernel *kernel, const struct event *event,
		     const struct map_request *request)
{
	if (event->cpu == -1 && event->attr.inherit)
		return EINVAL;
	if (event->ring && (!request->offset || !event->owns_ring))
		device_abort("mapping a ring twice is not modelled");
	int error = request->offset
			    ? ring_check_aux(event->ring, request->length, request->flags,
					     request->offset)
			    : ring_check_main(request->length, request->protection, request->flags);
	if (error)
		return error;
	if (exceeds_lock_limit(kernel, request->length))
		return EPERM;
	if (request->offset)
		return event->kind == EVENT_PT ? kernel->scenario.mmap_error : EOPNOTSUPP;
	return 0;
}

static void publish_clock(const struct recording *recording, const struct event *event)
{
	struct perf_event_mmap_page *control = event->ring->control;
	control->lock = 2;
	control->cap_user_time = recording->has_time_zero;
	control->cap_user_time_zero = recording->has_time_zero && !event->attr.use_clockid;
	control->time_shift = recording->time_shift;
	control->time_mult = recording->time_mult;
	control->time_zero = control->cap_user_time_zero ? recording->time_zero : 0;
}

int kernel_map(struct kernel *kernel, struct event *event, const struct map_request *request,
	       void **ret)
{
	int error = check_map(kernel, event, request);
	if (error) {
		scenario_log(&kernel->scenario, "refused size=%zu error=%s", request->length,
			     strerrorname_np(error));
		return -error;
	}
	if (request->offset) {
		ring_add_aux(event->ring, &event->attr, request->length, request->protection);
		*ret = event->ring->aux.theirs;
		if (!event->is_probe)
			scenario_log(&kernel->scenario, "mapped cpu=%d data=%lu aux=%zu",
				     event->cpu, event->ring->size, event->ring->aux.size);
		return 0;
	}
	event->ring = ring_create(&event->attr, request->length, request->protection);
	event->owns_ring = true;
	publish_clock(&kernel->recording, event);
	*ret = event->ring->main.theirs;
	return 0;
}

/* Frees the events that are neither open nor mapped. */
static void sweep(struct kernel *kernel)
{
	bool traces_command = false;
	for (struct event **link = &kernel->events; *link;) {
		struct event *event = *link;
		if (event->fd < 0 && !event->owns_ring) {
			*link = event->next;
			free(event);
			continue;
		}
		traces_command |= event->kind == EVENT_PT && !event->is_probe;
		link = &event->next;
	}
	if (!traces_command && kernel->replay.state != REPLAY_IDLE)
		replay_end(&kernel->replay);
}

static void remove_ring(struct kernel *kernel, struct ring *ring)
{
	for (struct event *event = kernel->events; event; event = event->next) {
		if (event->ring == ring) {
			event->ring = NULL;
			event->owns_ring = false;
		}
	}
	ring_destroy(ring);
	sweep(kernel);
}

void kernel_unmap(struct kernel *kernel, const void *address)
{
	for (struct event *event = kernel->events; event; event = event->next) {
		if (event->owns_ring && event->ring->aux.theirs == address)
			ring_remove_aux(event->ring);
		if (event->owns_ring && event->ring->main.theirs == address) {
			remove_ring(kernel, event->ring);
			return;
		}
	}
}

void kernel_close(struct kernel *kernel, struct event *event)
{
	event->fd = -1;
	sweep(kernel);
}

static int clock_of(const struct event *event)
{
	return event->attr.use_clockid ? event->attr.clockid : -1;
}

static int set_output(const struct kernel *kernel, struct event *event, int fd)
{
	if (event->owns_ring)
		return -EINVAL;
	if (fd == -1) {
		event->ring = NULL;
		return 0;
	}
	const struct event *output = kernel_event(kernel, fd);
	if (!output || output == event || !output->ring || output->cpu != event->cpu ||
	    (event->cpu == -1 && output->pid != event->pid) || clock_of(output) != clock_of(event))
		return -EINVAL;
	event->ring = output->ring;
	return 0;
}

static void disable(struct kernel *kernel, struct event *event)
{
	if (!event->is_probe)
		replay_catch_up(&kernel->replay, kernel->events);
	else if (event->kind == EVENT_PT && event->enabled)
		driver_trace_probe(&kernel->scenario, event);
	bool interrupts_task = event->running;
	driver_stop(event);
	if (event->kind == EVENT_PT && event->enabled && event->ring &&
	    event->ring->aux_overwrites) {
		scenario_log(&kernel->scenario, "stopped cpu=%d written=%lu command=%c", event->cpu,
			     event->ring->aux_written, replay_command_state(&kernel->replay));
		/* The task does not wait for the trace to be enabled again. */
		event->needs_psb |= interrupts_task;
		kernel->replay.awaits_snapshot = false;
	}
	event->enabled = false;
}

/* Checks address filters as the kernel does, and logs them. */
static int set_filter(struct kernel *kernel, struct event *event, const char *text)
{
	struct address_filters filters = { 0 };
	if (event->kind != EVENT_PT)
		return -ENOTTY;
	for (int count = 1; *text; count++) {
		char action[8], start[20], size[20], path[1024];
		int length = 0;
		if (sscanf(text, "%7s %19[0-9a-fx]/%19[0-9a-fx]@%1023[^, ]%n", action, start, size,
			   path, &length) != 4 ||
		    (strcmp(action, "filter") != 0 && strcmp(action, "stop") != 0))
			return -EINVAL;
		if (count > ADDRESS_RANGES || event->pid < 0 || event->is_cgroup)
			return -EOPNOTSUPP;
		struct stat status;
		if (stat(path, &status))
			return -ENOENT;
		if (strcmp(action, "filter") == 0)
			filters.ranges[filters.count++] =
				(struct address_range){ status.st_ino, strtoul(start, NULL, 0),
							strtoul(size, NULL, 0) };
		scenario_log(&kernel->scenario, "range cpu=%d action=%s start=%s size=%s path=%s",
			     event->cpu, action, start, size, path);
		text += length + (text[length] == ',');
	}
	if (!event->attr.enable_on_exec)
		filters_apply_to_task(&filters, event->pid);
	event->filters = filters;
	return 0;
}

int kernel_ioctl(struct kernel *kernel, struct event *event, unsigned long request,
		 intptr_t argument)
{
	switch ((unsigned)request) {
	case PERF_EVENT_IOC_ENABLE:
		if (!event->is_probe && kernel->replay.state == REPLAY_BEFORE_EXEC)
			scenario_log(&kernel->scenario, "enabled_before_exec cpu=%d", event->cpu);
		if (event->kind == EVENT_PT)
			driver_enable(event);
		else
			event->enabled = true;
		return 0;
	case PERF_EVENT_IOC_DISABLE:
		disable(kernel, event);
		return 0;
	case PERF_EVENT_IOC_RESET:
		event->count = 0;
		return 0;
	case PERF_EVENT_IOC_ID:
		memcpy((void *)argument, &event->id, sizeof(event->id));
		return 0;
	case PERF_EVENT_IOC_SET_FILTER:
		return set_filter(kernel, event, (const char *)argument);
	case PERF_EVENT_IOC_SET_OUTPUT:
		return set_output(kernel, event, (int)argument);
	default:
		scenario_log(&kernel->scenario, "refused ioctl=%#lx error=ENOTTY", request);
		return -ENOTTY;
	}
}

short kernel_poll(const struct kernel *kernel, struct event *event)
{
	if (!event->ring ||
	    (!event->is_probe && !event->is_cgroup && kernel->replay.state == REPLAY_HUNG_UP))
		return POLLHUP;
	bool readable = event->ring->readable;
	event->ring->readable = false;
	return readable ? POLLIN : 0;
}
