/* Takes the names from code that a lost record may have replaced. */
#pragma once

#include "record/sink/sink.h"

/*
 * Covers each file of the thread's process that /proc no longer shows in its place with a mapping
 * of nothing. With `needs_proof`, only those in whose place it shows other code.
 */
void stale_code_cover(struct sink *sink, const struct perfdata_writer_trailer *thread,
		      bool needs_proof);
