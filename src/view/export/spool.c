#include "view/export/spool.h"

#include "view/printer.h"

enum { PIECE_SIZE = 1 << 16 };

struct spool spool_create(int fd)
{
	return (struct spool){ .text = g_string_new(NULL), .fd = fd };
}

static void flush(struct spool *spool)
{
	if (!spool->error)
		spool->error = write_text(spool->fd, spool->text);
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
