#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool fail_to_write(const struct output_file *output, int code, GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "cannot write %s: %s",
		    output->path ? output->path : "the trace", g_strerror(code));
	return false;
}

bool output_file_open(struct output_file *output, GError **error)
{
	if (!g_strcmp0(output->path, "-"))
		*output = (struct output_file){ .fd = STDOUT_FILENO };
	if (output->path)
		output->fd = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return output->fd >= 0 || fail_to_write(output, errno, error);
}

bool output_file_close(const struct output_file *output, int code, GError **error)
{
	if (output->path && close(output->fd) && !code)
		code = errno;
	return !code || code == EPIPE || fail_to_write(output, code, error);
}
