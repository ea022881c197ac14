#include "record/core/resource_limits.h"

#include "base/kernel_file.h"
#include "record/core/error.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Hundreds of busy threads would otherwise keep us from the rings until they overflow. */
enum { RECORDER_NICENESS = -20 };

static void raise_limit(int resource, struct rlimit *saved)
{
	getrlimit(resource, saved);
	setrlimit(resource, &(struct rlimit){ saved->rlim_max, saved->rlim_max });
}

void resource_limits_raise(struct resource_limits *saved)
{
	raise_limit(RLIMIT_NOFILE, &saved->files);
	/* Attaching takes descriptors for each thread and CPU, and root may pass the hard limit. */
	int64_t most = 0;
	if (kernel_file_read_number("/proc/sys/fs/nr_open", 10, &most) &&
	    (rlim_t)most > saved->files.rlim_max)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t)most, (rlim_t)most });
	raise_limit(RLIMIT_MEMLOCK, &saved->locked_memory);
	saved->niceness = getpriority(PRIO_PROCESS, 0);
	saved->has_priority = false;
}

void resource_limits_raise_priority(struct resource_limits *saved)
{
	if (!saved->has_priority)
		setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);
	saved->has_priority = true;
}

/* The kernel hands out the lowest free number. */
bool resource_limits_can_keep(int fd)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) || (rlim_t)fd + SPARE_FILES < limit.rlim_cur;
}

bool resource_limits_check_files(GError **error)
{
	int fd = open("/", O_PATH | O_CLOEXEC);
	bool has_room = fd < 0 ? errno != EMFILE : resource_limits_can_keep(fd);

	if (fd >= 0)
		close(fd);
	return has_room || obstacle_set(error, OBSTACLE_RAISE_FILE_LIMIT,
					"too few files may be opened for a recording");
}

void resource_limits_restore(const struct resource_limits *saved)
{
	setrlimit(RLIMIT_NOFILE, &saved->files);
	setrlimit(RLIMIT_MEMLOCK, &saved->locked_memory);
	setpriority(PRIO_PROCESS, 0, saved->niceness);
}
