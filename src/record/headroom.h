/*
 * Takes what the recorder may have of descriptors, locked memory and CPU time. For use after the
 * command is forked, so that it inherits none of this.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>

struct headroom {
	struct rlimit files, locked_memory;
	int niceness;
	bool has_priority;
};

/* Beside the events: for reading /proc and the files that are mapped. */
enum { HEADROOM_SPARE_FILES = 24 };

void headroom_take(struct headroom *saved);
/* Fails, with the remedy, if too few descriptors are left for any recording. */
bool headroom_check_files(GError **error);
/*
 * Not before it is needed. Where tasks are scheduled in groups, as those of one session or cgroup
 * are, the recorder's weight also takes the group's share of other processors from the command.
 */
void headroom_take_priority(struct headroom *saved);
/* Whether this descriptor, just opened, may stay open without using up the spare ones. */
bool headroom_can_keep(int fd);
void headroom_return(const struct headroom *saved);
