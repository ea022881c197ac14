#include "record/trigger/perf_clock.h"

#include "base/clock.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, RING_BYTES = 2 * PAGE, NAME_SIZE = 16 };

/* Giving this thread the name that it has makes a COMM record, which ends with the time. */
static bool stamp(const struct perf_event_mmap_page *page, uint64_t *ret)
{
	char name[NAME_SIZE];
	if (prctl(PR_GET_NAME, name) < 0 || prctl(PR_SET_NAME, name) < 0 ||
	    !__atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE))
		return false;
	const struct perf_event_header *record = (const void *)((const char *)page + PAGE);
	*ret = ((const uint64_t *)record)[record->size / sizeof(uint64_t) - 1];
	return true;
}

bool perf_clock_read(bool is_bpf_clock, uint64_t *ret)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.comm = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = is_bpf_clock,
		.clockid = CLOCK_MONOTONIC,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return false;
	void *ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (ring == MAP_FAILED)
		return false;
	bool ok = stamp(ring, ret);
	munmap(ring, RING_BYTES);
	return ok;
}

bool engine_clock_read(const struct engine *engine, uint64_t *ret)
{
	/* The timestamps of virtual CPUs are converted to CLOCK_MONOTONIC. */
	if (!engine->traits.has_monotonic_clock && !engine->traits.has_virtual_cpus)
		return perf_clock_read(engine->uses_bpf_clock, ret);
	*ret = clock_now();
	return true;
}
