#include "record/session/output.h"

#include "record/session/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A recording holds whatever the command passed to the kernel. */
enum { PRIVATE_MODE = 0600 };

struct output {
	int fd;
	bool owns_fd;
	char *name;
	/* The name to take, or NULL if there is none to take. */
	char *destination;
	/* The name until then, on file systems that cannot make a file without one. */
	char *temporary;
};

static bool fail(const char *action, const char *name, GError **error)
{
	return record_fail(error, "cannot %s %s: %s; choose another file with -o", action, name,
			   g_strerror(errno));
}

static bool create_unpublished(struct output *output, GError **error)
{
	g_autofree char *directory = g_path_get_dirname(output->destination);
	/* Naming it later goes through /proc. */
	if (access("/proc/self/fd", X_OK) == 0)
		output->fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
	if (output->fd >= 0)
		return true;
	g_autofree char *temporary = g_build_filename(directory, ".ptflow-XXXXXX", NULL);
	output->fd = mkostemp(temporary, O_CLOEXEC);
	if (output->fd < 0)
		return fail("create", output->name, error);
	output->temporary = g_steal_pointer(&temporary);
	return true;
}

/* Something like /dev/null is written as it is, and never renamed. */
static bool open_device(struct output *output, const struct stat *status, GError **error)
{
	errno = S_ISDIR(status->st_mode) ? EISDIR : ESPIPE;
	if (S_ISCHR(status->st_mode))
		output->fd = open(output->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (output->fd >= 0 && lseek(output->fd, 0, SEEK_SET) == 0)
		return true;
	if (errno != ESPIPE)
		return fail("write to", output->name, error);
	return record_reject(error, "cannot record to %s, which is not a file; choose one with -o",
			     output->name);
}

static bool open_path(struct output *output, GError **error)
{
	const char *path = output->name;
	if (!*path || g_str_equal(path, "-"))
		return record_reject(
			error, "a recording goes to a file, not to '%s'; name one with -o", path);
	struct stat status;
	if (stat(path, &status) == 0) {
		if (!S_ISREG(status.st_mode))
			return open_device(output, &status, error);
		/* A link keeps leading to the recording. */
		output->destination = realpath(path, NULL);
	} else if (errno == ENOENT) {
		output->destination = g_strdup(path);
	}
	return output->destination ? create_unpublished(output, error)
				   : fail("create", path, error);
}

struct output *output_open(const char *path, int fd, GError **error)
{
	g_autoptr(Output) output = g_new(struct output, 1);
	*output = (struct output){
		.fd = path ? -1 : fd,
		.owns_fd = path != NULL,
		.name = path ? g_strdup(path)
			     : g_strdup_printf("the temporary recording in $TMPDIR (%s)",
					       g_get_tmp_dir()),
	};
	return !path || open_path(output, error) ? g_steal_pointer(&output) : NULL;
}

void output_close(struct output *output)
{
	if (!output)
		return;
	if (output->temporary)
		unlink(output->temporary);
	if (output->owns_fd && output->fd >= 0)
		close(output->fd);
	g_free(output->temporary);
	g_free(output->destination);
	g_free(output->name);
	g_free(output);
}

int output_fd(const struct output *output)
{
	return output->fd;
}

const char *output_name(const struct output *output)
{
	return output->name;
}

static bool set_aside(const char *path, GError **error)
{
	struct stat status;
	if (lstat(path, &status) < 0)
		return true;
	if (!S_ISREG(status.st_mode) || status.st_size == 0)
		return unlink(path) == 0 || fail("replace", path, error);
	g_autofree char *old = g_strconcat(path, ".old", NULL);
	return rename(path, old) == 0 || fail("keep the earlier recording as", old, error);
}

bool output_publish(struct output *output, GError **error)
{
	if (!output->destination)
		return true;
	if (!set_aside(output->destination, error))
		return false;
	g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", output->fd);
	int result = output->temporary ? rename(output->temporary, output->destination)
				       : linkat(AT_FDCWD, unnamed, AT_FDCWD, output->destination,
						AT_SYMLINK_FOLLOW);
	if (result < 0)
		return fail("create", output->name, error);
	g_clear_pointer(&output->temporary, g_free);
	g_clear_pointer(&output->destination, g_free);
	return true;
}
