/*
 * Takes what the recorder may have of descriptors, locked memory and CPU time. For use after the
 * command is forked, so that it inherits none of this.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>

struct resource_limits {
	struct rlimit files, locked_memory;
	int niceness;
	bool has_priority;
};

/* Beside the events: for reading /proc and the files that are mapped. */
enum { SPARE_FILES = 24 };

void resource_limits_raise(struct resource_limits *saved);
/* Fails, with the remedy, if too few descriptors are left for any recording. */
bool resource_limits_check_files(GError **error);
/*
 * Not before it is needed. Where tasks are scheduled in groups, as those of one session or cgroup
 * are, the recorder's weight also takes the group's share of other processors from the command.
 */
void resource_limits_raise_priority(struct resource_limits *saved);
/* Whether this descriptor, just opened, may stay open without using up the spare ones. */
bool resource_limits_can_keep(int fd);
void resource_limits_restore(const struct resource_limits *saved);
