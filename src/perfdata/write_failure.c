#include "perfdata/write_failure.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char *remedy_in_place(int code)
{
	switch (code) {
	case ENOSPC:
	case EDQUOT:
		return "make room, or ";
	case EFBIG:
		return "raise `ulimit -f`, or ";
	default:
		return "";
	}
}

bool write_failure_set(GError **error, const char *name, int code, const char *elsewhere)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "cannot write %s: %s; %s%s",
		    name, g_strerror(code), remedy_in_place(code), elsewhere);
	return false;
}

int write_failure_at_close(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return copy >= 0 && close(copy) < 0 && errno != EINTR ? errno : 0;
}
