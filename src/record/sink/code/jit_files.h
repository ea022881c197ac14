/* Saves the perf map and the jitdump of each process that generates code, when it ends. */
#pragma once

#include "record/core/messages.h"

/* Borrows `messages`. */
struct jit_files *jit_files_create(const struct messages *messages);
void jit_files_destroy(struct jit_files *files);
/* Uses MMAP2 and EXIT. */
void jit_files_add_record(struct jit_files *files, const struct perf_event_header *record);
/* Saves the files of the processes that are still running. */
void jit_files_finish(struct jit_files *files);
