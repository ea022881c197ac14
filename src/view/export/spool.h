/* Output that is written in large pieces. */
#pragma once

#include <glib.h>

struct spool {
	GString *text;
	int fd;
	int error; /* of the first write that failed */
};

struct spool spool_create(int fd);
/* Writes `text` out if enough has gathered. */
void spool_drain(struct spool *spool);
/* Writes the rest and frees `text`. Returns `error`. */
int spool_finish(struct spool *spool);
