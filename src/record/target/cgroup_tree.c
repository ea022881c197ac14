#include "record/target/cgroup_tree.h"

#include "base/kernel_file.h"
#include "base/proc_task.h"
#include "record/core/error.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static bool has_controller(const struct cgroup_tree *tree, const char *list)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);
	return g_strv_contains((const char *const *)names, tree->controller);
}

/* "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS" */
static void consider_mount(struct cgroup_tree *tree, const char *line)
{
	const char *dash = strstr(line, " - cgroup");
	if (!dash)
		return;
	g_auto(GStrv) mount = g_strsplit(line, " ", 6);
	g_auto(GStrv) system = g_strsplit(dash + strlen(" - "), " ", 3);
	if (g_strv_length(mount) < 6 || g_strv_length(system) < 3)
		return;
	bool is_v1 = g_str_equal(system[0], "cgroup");
	if (is_v1 && !has_controller(tree, system[2]))
		return;
	/* Of two mounts of one hierarchy, the one that shows more of it wins. */
	if (tree->root && (is_v1 == tree->is_v1 ? strlen(mount[3]) >= strlen(tree->root) : !is_v1))
		return;
	cgroup_tree_deinit(tree);
	*tree = (struct cgroup_tree){ is_v1, g_strcompress(mount[4]), g_strcompress(mount[3]),
				      tree->controller };
}

static bool find_hierarchy(struct cgroup_tree *tree, const char *mountinfo, const char *controller)
{
	*tree = (struct cgroup_tree){ .controller = controller };
	g_auto(GStrv) lines = g_strsplit(mountinfo, "\n", -1);
	for (char **line = lines; *line; line++)
		consider_mount(tree, *line);
	return tree->root != NULL;
}

bool cgroup_tree_parse(struct cgroup_tree *tree, const char *mountinfo)
{
	return find_hierarchy(tree, mountinfo, "perf_event");
}

bool cgroup_tree_init(struct cgroup_tree *tree, GError **error)
{
	g_autofree char *mounts = proc_read_file(PROC_SELF, "mountinfo");
	if (cgroup_tree_parse(tree, mounts ? mounts : ""))
		return true;
	return record_fail(
		error,
		"cgroups are not mounted; mount cgroup2, or cgroup with the option perf_event");
}

void cgroup_tree_deinit(struct cgroup_tree *tree)
{
	g_clear_pointer(&tree->mount_point, g_free);
	g_clear_pointer(&tree->root, g_free);
}

bool cgroup_path_is_within(const char *path, const char *ancestor)
{
	size_t length = g_str_equal(ancestor, "/") ? 0 : strlen(ancestor);
	return !strncmp(path, ancestor, length) && (!path[length] || path[length] == '/');
}

/* Replaces the leading `from` of `path` by `to`. NULL if it is not there. */
static char *rebase(const char *path, const char *from, const char *to)
{
	if (!cgroup_path_is_within(path, from))
		return NULL;
	const char *rest = path + strlen(from);
	return g_build_filename(to, rest + (*rest == '/'), NULL);
}

static bool is_on_cgroup_file_system(const char *path)
{
	struct statfs system;
	return statfs(path, &system) == 0 &&
	       (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
}

static char *directory_for(const struct cgroup_tree *tree, const char *name)
{
	if (name[0] == '/' &&
	    (is_on_cgroup_file_system(name) || cgroup_path_is_within(name, tree->mount_point)))
		return g_strdup(name);
	g_autofree char *path = g_build_filename("/", name, NULL);
	char *directory = rebase(path, tree->root, tree->mount_point);
	return directory ? directory : g_build_filename(tree->mount_point, name, NULL);
}

bool cgroup_tree_open(const struct cgroup_tree *tree, const char *name, struct target_cgroup *ret,
		      GError **error)
{
	g_autofree char *directory = directory_for(tree, name);
	g_autofree char *real = realpath(directory, NULL);
	g_autofree char *path = real ? rebase(real, tree->mount_point, tree->root) : NULL;
	if (real && !path)
		return record_fail(
			error,
			"%s is outside the cgroup hierarchy that can be traced; name one in %s",
			name, tree->mount_point);
	int fd = real ? open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (fd < 0) {
		if (errno == ENOENT || errno == ENOTDIR)
			record_fail(error, "no such cgroup: %s; there is no directory %s", name,
				    directory);
		else
			record_fail(error, "cannot open the cgroup %s: %s", directory,
				    g_strerror(errno));
		return false;
	}
	uint64_t id = cgroup_tree_id(tree, path);
	*ret = (struct target_cgroup){ g_steal_pointer(&path), fd, id, tree->is_v1 };
	return true;
}

uint64_t cgroup_tree_id(const struct cgroup_tree *tree, const char *path)
{
	g_autofree char *directory = rebase(path, tree->root, tree->mount_point);
	struct stat status;
	return directory && stat(directory, &status) == 0 ? status.st_ino : 0;
}

char *cgroup_tree_find(const struct cgroup_tree *tree, uint64_t id)
{
	char *const roots[] = { tree->mount_point, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	if (!walk)
		return NULL;
	char *path = NULL;
	for (const FTSENT *entry; !path && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D && entry->fts_statp->st_ino == id)
			path = rebase(entry->fts_path, tree->mount_point, tree->root);
	}
	fts_close(walk);
	return path;
}

char *cgroup_tree_path_of(const struct cgroup_tree *tree, pid_t tid)
{
	g_autofree char *text = proc_read_file(tid, "cgroup");
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
	for (char **line = lines; *line; line++) {
		/* "NUMBER:CONTROLLERS:PATH" */
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		if (g_strv_length(fields) == 3 &&
		    (tree->is_v1 ? has_controller(tree, fields[1]) : !fields[1][0]))
			return g_strdup(fields[2]);
	}
	return NULL;
}

uint64_t cgroup_memory_limit(void)
{
	g_auto(CgroupTree) tree = { 0 };
	g_autofree char *mounts = proc_read_file(PROC_SELF, "mountinfo");
	if (!mounts || !find_hierarchy(&tree, mounts, "memory"))
		return UINT64_MAX;
	g_autofree char *own = cgroup_tree_path_of(&tree, PROC_SELF);
	g_autofree char *directory = own ? rebase(own, tree.root, tree.mount_point) : NULL;
	uint64_t least = UINT64_MAX;
	while (directory && strlen(directory) >= strlen(tree.mount_point)) {
		g_autofree char *file = g_build_filename(
			directory, tree.is_v1 ? "memory.limit_in_bytes" : "memory.max", NULL);
		int64_t limit;
		if (kernel_file_read_number(file, 10, &limit))
			least = MIN(least, (uint64_t)limit);
		*strrchr(directory, '/') = '\0';
	}
	return least;
}
