#include "cli/output.h"

#include "perfdata/write_failure.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fail_to_write(const struct output_file *output, int code, GError **error)
{
	if (output->path)
		return write_failure_set(error, output->path, code, "choose another file with -o");
	return write_failure_set(
		error, output->fd == STDERR_FILENO ? "to standard error" : "to standard output",
		code, "send it somewhere else");
}

bool output_pipe_start(struct output_pipe *pipe, struct output_file *output, GError **error)
{
	if (!output->path || *output->path != '|')
		return true;
	char *argv[] = { "/bin/sh", "-c", (char *)output->path + 1, NULL };
	GPid pid;
	/* GLib makes it a grandchild, so that a tracer that waits for any child never meets it. */
	if (!g_spawn_async_with_pipes(NULL, argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &pid,
				      &pipe->fd, NULL, NULL, error))
		return false;
	fcntl(pipe->fd, F_SETFD, FD_CLOEXEC);
	pipe->process = (int)syscall(SYS_pidfd_open, pid, 0);
	pipe->is_open = true;
	*output = (struct output_file){ .fd = pipe->fd };
	return true;
}

void output_pipe_finish(struct output_pipe *pipe)
{
	if (!pipe->is_open)
		return;
	pipe->is_open = false;
	close(pipe->fd);
	if (pipe->process < 0)
		return;
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = pipe->process, .events = POLLIN }, 1, -1));
	close(pipe->process);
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
