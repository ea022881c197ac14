#include "symbols/trusted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINKS_MAX = 40 };

struct walk {
	int root;
	struct stat root_status;
	uid_t trusted_user;
	bool follows_last_link;
	int at;
	GString *rest;
	unsigned links;
};

static bool fail_with(int code, GError **error)
{
	if (code != ENOENT)
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code),
			    "it cannot be read: %s", g_strerror(code));
	return false;
}

/* Many users have a private group that may write; on root's files only root's group may. */
static bool is_open_to_others(const struct stat *status)
{
	if (S_ISLNK(status->st_mode) || (S_ISDIR(status->st_mode) && status->st_mode & S_ISVTX))
		return false;
	return status->st_mode & S_IWOTH ||
	       (status->st_mode & S_IWGRP && !status->st_uid && status->st_gid);
}

static bool check(const struct walk *walk, const char *name, const struct stat *status,
		  GError **error)
{
	bool is_way = S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode);
	uid_t owner = status->st_uid;
	bool is_foreign = owner && owner != geteuid() && owner != walk->trusted_user &&
			  !(is_way && owner == walk->root_status.st_uid);
	if (!is_foreign && !is_open_to_others(status))
		return true;
	g_autofree char *subject =
		is_way ? g_strdup_printf("the %s '%s' in its path",
					 S_ISDIR(status->st_mode) ? "folder" : "link", name)
		       : g_strdup("it");
	if (is_foreign)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
			    "%s belongs to user %u; if you trust it, make it yours with chown",
			    subject, owner);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
			    "other users can write to %s; if you trust it, run chmod go-w on it",
			    subject);
	return false;
}

static bool move_to(struct walk *walk, int fd, GError **error)
{
	if (fd < 0)
		return fail_with(errno, error);
	if (walk->at >= 0)
		close(walk->at);
	walk->at = fd;
	return true;
}

static bool move_to_root(struct walk *walk, GError **error)
{
	return move_to(walk, fcntl(walk->root, F_DUPFD_CLOEXEC, 0), error);
}

static bool is_at_root(const struct walk *walk)
{
	struct stat status;
	return !fstat(walk->at, &status) && status.st_dev == walk->root_status.st_dev &&
	       status.st_ino == walk->root_status.st_ino;
}

static bool follow(struct walk *walk, int link, GError **error)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(link, "", target, sizeof(target));
	if (length <= 0 || ++walk->links > LINKS_MAX)
		return fail_with(length < 0 ? errno : ELOOP, error);
	g_string_prepend_len(walk->rest, target, length);
	return *target != '/' || move_to_root(walk, error);
}

static bool step(struct walk *walk, const char *name, GError **error)
{
	if (!*name || (g_str_equal(name, "..") && is_at_root(walk)))
		return true;
	int fd = openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return fail_with(errno, error);
	struct stat status;
	bool is_good =
		fstat(fd, &status) ? fail_with(errno, error) : check(walk, name, &status, error);
	if (is_good && !(S_ISLNK(status.st_mode) && (walk->rest->len || walk->follows_last_link)))
		return move_to(walk, fd, error);
	is_good = is_good && follow(walk, fd, error);
	close(fd);
	return is_good;
}

static int resolve(struct walk walk, const char *path, GError **error)
{
	g_autoptr(GString) rest = g_string_new(path);
	walk.rest = rest;
	walk.at = -1;
	bool is_good = fstat(walk.root, &walk.root_status) ? fail_with(errno, error)
							   : move_to_root(&walk, error);
	while (is_good && rest->len) {
		size_t slashes = strspn(rest->str, "/"), length = strcspn(rest->str + slashes, "/");
		g_autofree char *name = g_strndup(rest->str + slashes, length);
		g_string_erase(rest, 0, (gssize)(slashes + length));
		is_good = step(&walk, name, error);
	}
	if (!is_good && walk.at >= 0)
		close(walk.at);
	return is_good ? walk.at : -1;
}

int trusted_path_open(int root, const char *path, uid_t trusted_user, GError **error)
{
	return resolve((struct walk){ .root = root, .trusted_user = trusted_user }, path, error);
}

bool trusted_path_check_cache(const char *path, GError **error)
{
	if (geteuid())
		return true;
	g_autofree char *folder = g_path_is_absolute(path) ? g_strdup("/") : g_get_current_dir();
	g_autofree char *whole = g_build_filename(folder, path, NULL);
	int root = open("/", O_PATH | O_CLOEXEC);
	if (root < 0)
		return fail_with(errno, error);
	g_autoptr(GError) doubt = NULL;
	int fd = resolve((struct walk){ .root = root, .follows_last_link = true }, whole, &doubt);
	close(root);
	if (fd >= 0)
		close(fd);
	if (!doubt)
		return true;
	g_propagate_error(error, g_steal_pointer(&doubt));
	return false;
}
