/* Reads, digests and compresses mapped files on a thread of its own, so that no ring waits. */
#pragma once

#include "perfdata/writer.h"

#include <sys/stat.h>

/* The copier may use all but the constants from a request until it is no longer busy. */
struct held_file {
	uint32_t number;
	char *path, *opened_path; /* as the process knows it, and as we reached it */
	struct stat status;	  /* when it was first mapped */
	int fd;			  /* or -1 */
	GBytes *contents;	  /* or NULL */
};

enum copy_step {
	/* Keep the contents in memory, in case the file is overwritten. */
	COPY_KEEP = 1,
	COPY_DIGEST = 2,
	/* Also saves a debug file that only the file's path leads to. */
	COPY_SAVE = 4,
	/* With COPY_SAVE: save the debug file wherever it is. */
	COPY_ANY_DEBUG_FILE = 8,
	/* Let go of the file afterwards. */
	COPY_RELEASE = 16,
};

/* Fills in `contents`, unless the file has changed. */
bool held_file_read(struct held_file *file);
void held_file_release(struct held_file *file);

/* Borrows `writer`, and uses it only within file_copier_collect() and file_copier_finish(). */
struct file_copier *file_copier_create(struct perfdata_writer *writer);
void file_copier_destroy(struct file_copier *copier);
/* `steps` is a set of copy_step. `file` must outlive the copier. */
void file_copier_request(struct file_copier *copier, struct held_file *file, unsigned steps);
/* Writes a little of what is ready, without waiting. True if no request is left. */
bool file_copier_collect(struct file_copier *copier);
/* Waits for every request, and writes all. */
void file_copier_finish(struct file_copier *copier);
