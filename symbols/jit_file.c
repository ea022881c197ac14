#include "symbols/jit_file.h"

#include "symbols/trusted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIZE_MAX_MIB = 512 };

bool jit_file_is_dump(const char *path)
{
	const char *name = strrchr(path, '/');
	if (!name || !g_str_has_prefix(name, "/jit-"))
		return false;
	const char *number = name + strlen("/jit-");
	size_t digits = strspn(number, "0123456789");
	return digits && g_str_equal(number + digits, ".dump");
}

bool jit_file_is_code_memory(const char *path)
{
	static const char *const prefixes[] = { "//anon",	 "[anon",   "[heap]",
						"[generated-",	 "/memfd:", "/dev/zero",
						"/anon_hugepage" };
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(path, prefixes[i]))
			return true;
	}
	return !*path;
}

static void fail_with_errno(GError **error)
{
	int code = errno;
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "it cannot be read: %s",
		    g_strerror(code));
}

/* Where the kernel allows it, anyone can make a hard link to another user's file. */
static bool is_plain_file(const struct stat *status, GError **error)
{
	if (S_ISREG(status->st_mode) && status->st_nlink <= 1)
		return true;
	const char *other = S_ISLNK(status->st_mode) ? "a symbolic link" : "not a regular file";
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM, "it is %s",
		    S_ISREG(status->st_mode) ? "a hard link" : other);
	return false;
}

int jit_file_open(int root, const char *path, uid_t owner, GError **error)
{
	/* Opening a device may have effects, so O_PATH comes first. */
	int handle = trusted_path_open(root, path, owner, error);
	if (handle < 0)
		return -1;
	struct stat status;
	int fd = -1;
	if (fstat(handle, &status)) {
		fail_with_errno(error);
	} else if (is_plain_file(&status, error)) {
		g_autofree char *same = g_strdup_printf("/proc/self/fd/%d", handle);
		fd = open(same, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (fd < 0)
			fail_with_errno(error);
	}
	close(handle);
	return fd;
}

GBytes *jit_file_read(int fd, GError **error)
{
	off_t size = lseek(fd, 0, SEEK_END);
	if (size > (off_t)SIZE_MAX_MIB << 20) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "it is larger than %d MiB",
			    SIZE_MAX_MIB);
		return NULL;
	}
	g_autofree char *bytes = g_malloc(MAX(size, 1));
	ssize_t got = size < 0 ? -1 : pread(fd, bytes, size, 0);
	if (got < 0) {
		fail_with_errno(error);
		return NULL;
	}
	return g_bytes_new_take(g_steal_pointer(&bytes), got);
}
