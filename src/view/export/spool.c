#include "view/export/spool.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <unistd.h>

enum { PIECE_SIZE = 1 << 16 };

struct spool spool_create(int fd)
{
	return (struct spool){ .text = g_string_new(NULL), .fd = fd };
}

static void flush(struct spool *spool)
{
	for (size_t done = 0; !spool->error && done < spool->text->len;) {
		ssize_t size = write(spool->fd, spool->text->str + done, spool->text->len - done);
		if (size >= 0)
			done += (size_t)size;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = spool->fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			spool->error = errno;
	}
	g_string_truncate(spool->text, 0);
}

void spool_drain(struct spool *spool)
{
	if (spool->text->len >= PIECE_SIZE)
		flush(spool);
}

int spool_finish(struct spool *spool)
{
	flush(spool);
	g_string_free(g_steal_pointer(&spool->text), true);
	return spool->error;
}
