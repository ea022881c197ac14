#include "cli/output.h"

#include "perfdata/write_failure.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_to_write(const struct output_file *output, int code, GError **error)
{
	if (output->path)
		return write_failure_set(error, output->path, code, "choose another file with -o");
	return write_failure_set(
		error, output->fd == STDERR_FILENO ? "to standard error" : "to standard output",
		code, "send it somewhere else");
}

bool output_file_reserve(struct output_file *output, GError **error)
{
	if (!g_strcmp0(output->path, "-"))
		*output = (struct output_file){ .fd = STDOUT_FILENO };
	if (output->path)
		output->fd = open(output->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
	return output->fd >= 0 || fail_to_write(output, errno, error);
}

bool output_file_empty(const struct output_file *output, GError **error)
{
	struct stat status;
	if (!output->path || (fstat(output->fd, &status) == 0 && !S_ISREG(status.st_mode)))
		return true;
	return ftruncate(output->fd, 0) == 0 || fail_to_write(output, errno, error);
}

bool output_file_open(struct output_file *output, GError **error)
{
	return output_file_reserve(output, error) && output_file_empty(output, error);
}

bool output_file_close(const struct output_file *output, int code, GError **error)
{
	if (!code)
		code = write_failure_at_close(output->fd);
	if (output->path)
		close(output->fd);
	return !code || code == EPIPE || fail_to_write(output, code, error);
}
