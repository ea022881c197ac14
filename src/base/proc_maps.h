/* The mappings of a process, from /proc/PID/maps. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

struct proc_mapping {
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode;
	/* As for mmap. */
	uint32_t protection, flags;
	/* "//anon" for memory without a name. */
	char *path;
};

/* An array of those that have all of `protection`, from the text of a maps file. */
GArray *proc_maps_parse(const char *text, uint32_t protection);
/* The same for a thread. NULL, with errno set, if they cannot be read. */
GArray *proc_maps_read(pid_t tid, uint32_t protection);
/* The same, of those that overlap a range. Its cost need not grow with the number of others. */
GArray *proc_maps_read_range(pid_t tid, uint32_t protection, uint64_t start, uint64_t size);
/* The one that holds `address`, or NULL. Accepts NULL. */
const struct proc_mapping *proc_maps_find(const GArray *mappings, uint64_t address);
