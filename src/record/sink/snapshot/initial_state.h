/*
 * The state of the target where the backlog begins: the mappings, names and blocked syscalls of
 * what is alive, and who is on each processor. Its size does not depend on the length of the run.
 */
#pragma once

#include "record/sink/snapshot/backlog_entry.h"

struct initial_state *initial_state_create(void);
void initial_state_destroy(struct initial_state *state);

/* Takes note of an entry that leaves the backlog, whether saved or not. */
void initial_state_fold(struct initial_state *state, struct backlog_entry *entry);
/* Writes what the file does not say yet, with a gap for each thread that lost events. */
void initial_state_save(struct initial_state *state, struct perfdata_writer *writer);
/* For a checkpoint or blocked frames: true from a gap in the trace to the thread's next checkpoint.
 */
bool initial_state_claim_frames(struct initial_state *state, const struct backlog_entry *frames);
