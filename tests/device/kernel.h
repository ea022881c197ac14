/* The system calls on simulated events. Those that can fail return a negative errno. */
#pragma once

#include "machine.h"
#include "replay.h"

#include <sys/types.h>

struct kernel {
	struct scenario scenario;
	struct machine machine;
	struct recording recording;
	struct replay replay;
	struct event *events;
	uint64_t last_id;
	long pt_opens;
};

struct open_request {
	struct perf_event_attr *attr;
	int pid, cpu, group;
	unsigned long flags;
};

struct map_request {
	size_t length;
	int protection, flags;
	uint64_t offset;
};

void kernel_init(struct kernel *kernel);

/*
 * PT events are simulated, and so is any other event opened on a task that has one. The rest,
 * such as those of a fallback engine, are for the real kernel unless the scenario forbids them.
 */
bool kernel_handles(const struct kernel *kernel, const struct open_request *request);
int kernel_open(struct kernel *kernel, const struct open_request *request);

/* NULL if the descriptor is not a simulated event. */
struct event *kernel_event(const struct kernel *kernel, int fd);

int kernel_map(struct kernel *kernel, struct event *event, const struct map_request *request,
	       void **ret);
int kernel_ioctl(struct kernel *kernel, struct event *event, unsigned long request,
		 intptr_t argument);
short kernel_poll(const struct kernel *kernel, struct event *event);

/* These only take note; the caller unmaps and closes. */
void kernel_unmap(struct kernel *kernel, const void *address);
void kernel_close(struct kernel *kernel, struct event *event);
