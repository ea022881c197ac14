/* Failed writes, of recordings and of any other output. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Words the errno `code` with its remedy. `elsewhere` says how to avoid `name`. Returns false. */
bool write_failure_set(GError **error, const char *name, int code, const char *elsewhere);
/* The errno that closing `fd` would give, or 0; it stays open. NFS reports a full disk only then.
 */
int write_failure_at_close(int fd);
