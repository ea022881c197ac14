#include "record/headroom.h"

#include "record/kernel_file.h"

/* Hundreds of busy threads would otherwise keep us from the rings until they overflow. */
enum { RECORDER_NICENESS = -20 };

static void raise_limit(int resource, struct rlimit *saved)
{
	getrlimit(resource, saved);
	setrlimit(resource, &(struct rlimit){ saved->rlim_max, saved->rlim_max });
}

void headroom_take(struct headroom *saved)
{
	raise_limit(RLIMIT_NOFILE, &saved->files);
	/* Attaching takes descriptors for each thread and CPU, and root may pass the hard limit. */
	int64_t most = 0;
	if (kernel_file_read_number("/proc/sys/fs/nr_open", 10, &most) &&
	    (rlim_t)most > saved->files.rlim_max)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t)most, (rlim_t)most });
	raise_limit(RLIMIT_MEMLOCK, &saved->locked_memory);
	saved->niceness = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);
}

void headroom_return(const struct headroom *saved)
{
	setrlimit(RLIMIT_NOFILE, &saved->files);
	setrlimit(RLIMIT_MEMLOCK, &saved->locked_memory);
	setpriority(PRIO_PROCESS, 0, saved->niceness);
}
