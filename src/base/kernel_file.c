#include "base/kernel_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

char *kernel_file_read(int directory_fd, const char *path)
{
	int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	GString *text = g_string_new(NULL);
	char buffer[4096];
	ssize_t count = 0;
	while ((count = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof(buffer)))) > 0)
		g_string_append_len(text, buffer, count);
	int cause = errno;
	close(fd);
	char *result = g_string_free(text, count < 0);
	errno = cause;
	return result;
}

bool kernel_file_read_number(const char *path, unsigned base, int64_t *ret)
{
	g_autofree char *text = kernel_file_read(AT_FDCWD, path);
	return text &&
	       g_ascii_string_to_signed(g_strstrip(text), base, INT64_MIN, INT64_MAX, ret, NULL);
}
