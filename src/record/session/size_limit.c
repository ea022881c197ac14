#include "record/session/size_limit.h"

#include <glib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
	/* A smaller recording is not what fills a disk, and takes its chance. */
	FIRST_CHECK = 1 << 20,
	/* Others write to the disk too. */
	MAX_CHECK_INTERVAL = 16 << 20,
	MAX_SPARE = 64 << 20,
};

struct size_limit size_limit_make(int fd, uint64_t most)
{
	return (struct size_limit){ fd, most, .next_check = MIN(most, FIRST_CHECK) };
}

/* UINT64_MAX where the file system does not tell. */
static uint64_t free_space(int fd)
{
	struct statvfs disk;
	if (fstatvfs(fd, &disk) || !disk.f_blocks)
		return UINT64_MAX;
	return (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

enum size_verdict size_limit_check(struct size_limit *limit, uint64_t size, bool is_live)
{
	limit->largest_round = MAX(limit->largest_round, size - limit->size);
	limit->size = size;
	struct stat status;
	if (size < limit->next_check || fstat(limit->fd, &status))
		return SIZE_FITS;

	uint64_t held = is_live ? MIN(size, (uint64_t)status.st_blocks * 512) : size;
	if (held >= limit->most)
		return SIZE_AT_LIMIT;
	/* Another round, what the engine then still has, and a margin for the end of the file. */
	uint64_t reserve = 3 * limit->largest_round + MIN(held / 16, MAX_SPARE);
	uint64_t room = S_ISREG(status.st_mode) ? free_space(limit->fd) : UINT64_MAX;
	if (size >= FIRST_CHECK && room < reserve)
		return SIZE_DISK_FULL;
	uint64_t interval = MIN((room - MIN(room, reserve)) / 4, MAX_CHECK_INTERVAL);
	limit->next_check = size + MIN(interval, limit->most - held);
	return SIZE_FITS;
}
