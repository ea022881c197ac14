/*
 * Huge-page loaders copy a program's code to anonymous memory at the same address. Each page whose
 * bytes are seen to be the file's is put on record as mapping that file again.
 */
#pragma once

#include "record/sink/call_path.h"
#include "record/sink/sink.h"

enum { MOVED_CODE_PAGE = 4096 };

/* The thread has these bytes at `address`. True if all are those of a file that was there. */
bool moved_code_offer(struct sink *sink, const struct perfdata_writer_trailer *thread,
		      uint64_t address, const void *bytes, size_t size);
/* Reads from the process what a new mapping without a file has covered. */
void moved_code_check_range(struct sink *sink, const struct perfdata_writer_trailer *thread,
			    uint64_t start, uint64_t end);
/* For memory that was filled after it became executable. True if a frame has regained its file. */
bool moved_code_check_path(struct sink *sink, const struct observation *observation,
			   const struct call_path *path);
/* For code that was moved before its process was seen. `code` has its executable mappings. */
void moved_code_survey(struct sink *sink, const struct perfdata_writer_trailer *thread,
		       const GArray *code);
