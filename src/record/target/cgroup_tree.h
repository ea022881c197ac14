/*
 * The cgroup hierarchy that perf events follow: version 1's with the perf_event controller if
 * there is one, and otherwise the unified one. Paths start at its root, as in /proc/PID/cgroup.
 */
#pragma once

#include "record/target/target.h"

struct cgroup_tree {
	bool is_v1;
	char *mount_point;
	/* The cgroup at the mount point, which in a container need not be "/". */
	char *root;
	const char *controller;
};

bool cgroup_tree_init(struct cgroup_tree *tree, GError **error);
/* The same from the text of a mountinfo file. False if it has no such hierarchy. */
bool cgroup_tree_parse(struct cgroup_tree *tree, const char *mountinfo);
void cgroup_tree_deinit(struct cgroup_tree *tree);
typedef struct cgroup_tree CgroupTree;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CgroupTree, cgroup_tree_deinit)

/* `name` is a path in the hierarchy, or a directory's full path. */
bool cgroup_tree_open(const struct cgroup_tree *tree, const char *name, struct target_cgroup *ret,
		      GError **error);
/* 0 if there is no such cgroup. */
uint64_t cgroup_tree_id(const struct cgroup_tree *tree, const char *path);
/* The caller frees the results of these two. NULL if the cgroup, or the thread, has gone. */
char *cgroup_tree_find(const struct cgroup_tree *tree, uint64_t id);
char *cgroup_tree_path_of(const struct cgroup_tree *tree, pid_t tid);

/* The least limit on the memory of ptflow's own cgroup and those above it, or UINT64_MAX. */
uint64_t cgroup_memory_limit(void);

/* Whether `path` is `ancestor` or lies below it. */
bool cgroup_path_is_within(const char *path, const char *ancestor);
