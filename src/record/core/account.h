/* The user that a command is to run as. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct account {
	uid_t uid;
	gid_t gid;
	int group_count;
	gid_t groups[];
};

/* From a name or number in the user database, or from UID:GID. To be freed with g_free. */
struct account *account_find(const char *text, GError **error);
/* Takes on its ids and groups for good. On failure errno is set. */
bool account_become(const struct account *account);
