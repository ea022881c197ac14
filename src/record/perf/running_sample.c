#include "record/perf/running_sample.h"

#include "record/perf/stack_sample.h"

#include <glib.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, RING_BYTES = PAGE + (64 << 10), PERIOD_NS = 100000, PATIENCE_MS = 20 };

static void *await_sample(int fd, int timeout_ms)
{
	struct perf_event_mmap_page *page =
		mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return NULL;
	/* The event disables itself after one sample. */
	if (ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0)
		poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, timeout_ms);
	const struct perf_event_header *record = (const void *)((const char *)page + PAGE);
	bool has_come = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) &&
			record->type == PERF_RECORD_SAMPLE;
	void *body = has_come ? g_memdup2(record + 1, record->size - sizeof(*record)) : NULL;
	munmap(page, RING_BYTES);
	return body;
}

void *running_sample_take(pid_t tid, int64_t deadline, struct user_state *ret)
{
	int64_t left_ms = (deadline - g_get_monotonic_time()) / 1000;
	if (left_ms <= 0)
		return NULL;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = PERIOD_NS,
		.wakeup_events = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	stack_sample_select(&attr, false);
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return NULL;
	void *body = await_sample(fd, (int)MIN(left_ms, PATIENCE_MS));
	close(fd);
	if (body)
		stack_sample_read_user(body, ret);
	return body;
}
