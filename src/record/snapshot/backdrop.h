/*
 * The state of the target where the backlog begins: the mappings, names and blocked syscalls of
 * what is alive, and who is on each processor. Its size does not depend on the length of the run.
 */
#pragma once

#include "record/snapshot/backlog_entry.h"

struct backdrop *backdrop_create(void);
void backdrop_destroy(struct backdrop *backdrop);

/* Takes note of an entry that leaves the backlog, whether saved or not. */
void backdrop_fold(struct backdrop *backdrop, struct backlog_entry *entry);
/* Writes what the file does not say yet, with a gap for each thread that lost events. */
void backdrop_save(struct backdrop *backdrop, struct perfdata_writer *writer);
/* True once for a thread whose trace follows a gap. */
bool backdrop_claim_checkpoint(struct backdrop *backdrop, uint32_t tid);
