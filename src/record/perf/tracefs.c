#include "record/perf/tracefs.h"

#include "record/core/error.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_if_readable(const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || faccessat(fd, "events/header_page", R_OK, AT_EACCESS) == 0)
		return fd;
	close(fd);
	return -1;
}

/* Goes by the mount table, since merely looking under debugfs would mount tracefs there. */
static int open_mounted(char **unreadable_ret)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	if (!table)
		return -1;
	int fd = -1;
	struct mntent entry;
	char strings[8192];
	while (fd < 0 && getmntent_r(table, &entry, strings, sizeof(strings))) {
		if (!g_str_equal(entry.mnt_type, "tracefs"))
			continue;
		fd = open_if_readable(entry.mnt_dir);
		if (fd < 0 && !*unreadable_ret)
			*unreadable_ret = g_strdup(entry.mnt_dir);
	}
	endmntent(table);
	return fd;
}

static int mount_detached(void)
{
	int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0)
		return -1;
	int fd = -1;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	close(context);
	return fd;
}

int tracefs_open(GError **error)
{
	g_autofree char *unreadable = NULL;
	int fd = open_mounted(&unreadable);
	if (fd < 0)
		fd = mount_detached();
	if (fd >= 0)
		return fd;
	if (unreadable)
		obstacle_set(error, OBSTACLE_RUN_AS_ROOT, "%s is not readable", unreadable);
	else if (errno == ENODEV)
		obstacle_set(error, "use one with CONFIG_FTRACE_SYSCALLS",
			     "this kernel has no tracefs");
	else
		obstacle_set(error,
			     geteuid() ? OBSTACLE_RUN_AS_ROOT
				       : "in a container: docker run "
					 "-v /sys/kernel/tracing:/sys/kernel/tracing:ro",
			     "tracefs is not mounted, and we may not mount it");
	return -1;
}
