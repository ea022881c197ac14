#include "record/core/inherited_files.h"

#include "base/proc_task.h"

#include <fcntl.h>
#include <unistd.h>

/* A child does not inherit a POSIX lock, and closing the file would drop it. */
static bool holds_lock(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };
	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
	       lock.l_pid == getpid();
}

GArray *inherited_files_list(const struct record_options *options)
{
	GArray *files = g_array_new(false, false, sizeof(int));
	if (!record_has_command(options))
		return files;
	g_autoptr(GArray) all = proc_list_descriptors();
	for (unsigned i = 0; i < all->len; i++) {
		int fd = g_array_index(all, int, i);
		bool is_ours = fd == STDERR_FILENO || (fd == STDOUT_FILENO && options->uses_stdout);
		if (!is_ours && fcntl(fd, F_GETFD) == 0 && !holds_lock(fd))
			g_array_append_val(files, fd);
	}
	return files;
}

void inherited_files_release(const GArray *files)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (unsigned i = 0; i < files->len; i++) {
		int fd = g_array_index(files, int, i);
		if (fd > STDERR_FILENO)
			close(fd);
		else if (nothing >= 0)
			dup2(nothing, fd);
	}
	if (nothing >= 0)
		close(nothing);
}
