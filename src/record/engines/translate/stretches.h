/*
 * With snapshots: ends the stretches in which the backlog drops the trace, and notes the open
 * frames at the checkpoints where a snapshot can begin. Without snapshots these do nothing.
 */
#pragma once

#include "record/engines/translate/thread_log.h"

/* For struct runtime_setup. */
uint32_t stretches_checkpoint_period(const struct sink *sink);
/* Between two records of the rings. `logs` are those of all threads. */
void stretches_end_if_full(struct trace_output *output, struct thread_log *const *logs,
			   size_t count);
/* Passes on the wish for a checkpoint, which the end of any stretch brings. */
void stretches_ask_for_checkpoint(struct thread_log *log);
/* Serves REQUEST_CHECKPOINT. */
void stretches_add_checkpoint(struct thread_log *log);
/* At the exit of any syscall, so that generated code is not kept for longer than it is mapped. */
void stretches_follow_unmapping(const struct thread_log *log);
