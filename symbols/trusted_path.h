/* Opens paths that no other user can have redirected or written to. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Follows `path` as if the folder `root` were `/`, to an O_PATH descriptor. Each folder and link on
 * the way, and what it ends at, must belong to root, the caller or `trusted_user`, and be closed to
 * others' writes; a sticky folder may be open. The owner of `root` may own folders and links too.
 * A link at the end is returned, not followed.
 * -1 on failure, with an error that continues a sentence about the file unless there is no file.
 */
int trusted_path_open(int root, const char *path, uid_t trusted_user, GError **error);

/*
 * For caches, which root may inherit from a user through HOME. False, with such an error, if the
 * caller is root and another user could have put or changed something at `path`.
 */
bool trusted_path_check_cache(const char *path, GError **error);
