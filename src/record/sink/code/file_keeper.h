/* Holds on to mapped files, and decides which of them go into the recording, and when. */
#pragma once

#include "perfdata/writer.h"
#include "record/sink/code/code_files.h"

enum keep_policy {
	/* Files that a viewer would not find at their paths once the recording has ended. */
	KEEP_MISSING,
	/* Also, at once, those that may well vanish before a live viewer has opened them. */
	KEEP_FOR_LIVE,
	KEEP_ALL,
};

/* Borrows `writer`. */
struct file_keeper *file_keeper_create(struct perfdata_writer *writer, enum keep_policy policy);
void file_keeper_destroy(struct file_keeper *keeper);

/* Takes hold of a file that has just been opened for `path`, and returns its number. */
uint32_t file_keeper_add(struct file_keeper *keeper, const char *path,
			 const struct code_file *code);
/* A number for a file that could not be reached. */
uint32_t file_keeper_add_unreached(struct file_keeper *keeper);
/* As file_copier_collect(). */
bool file_keeper_collect(struct file_keeper *keeper);
/* Saves what has been deleted or replaced meanwhile, and waits for all copies. */
void file_keeper_finish(struct file_keeper *keeper);
