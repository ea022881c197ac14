#include "record/target/proc_check.h"

#include "base/proc_task.h"

#include <errno.h>
#include <sys/stat.h>

static bool is_dangling_link(const char *path)
{
	struct stat status;
	return lstat(path, &status) == 0 && stat(path, &status) < 0 && errno == ENOENT;
}

/* NSpid has an id for each namespace from that of /proc down to ours. Two may well be equal. */
static bool is_foreign(void)
{
	return is_dangling_link("/proc/self") || proc_status_number(PROC_SELF, "NSpid", 1, 0);
}

static bool children_are_elsewhere(void)
{
	const char *path = "/proc/self/ns/pid_for_children";
	struct stat ours;
	struct stat theirs;
	/* The link leads nowhere until that namespace has a process. */
	return is_dangling_link(path) || (stat("/proc/self/ns/pid", &ours) == 0 &&
					  stat(path, &theirs) == 0 && ours.st_ino != theirs.st_ino);
}

bool proc_check_namespace(GError **error)
{
	if (is_foreign())
		return obstacle_set(error, "mount this one's: unshare --mount-proc ptflow ...",
				    "/proc belongs to another pid namespace, so its ids name other "
				    "processes");
	if (children_are_elsewhere())
		return obstacle_set(
			error, "start ptflow inside it: unshare --pid --fork --mount-proc",
			"ptflow's children would be in another pid namespace than /proc");
	return true;
}
