/*
 * The latest records of a recording in snapshot mode. It is trimmed only between rounds, since a
 * trigger may be reported after the records that follow it.
 */
#pragma once

#include "record/sink/snapshot/backlog_entry.h"

/* Borrows `writer`. `capacity` is in bytes. */
struct backlog *backlog_create(struct perfdata_writer *writer, size_t capacity);
void backlog_destroy(struct backlog *backlog);

/* Takes `entry`. The trace of all processors must be added together, after its records. */
void backlog_add(struct backlog *backlog, struct backlog_entry *entry);
void backlog_trim(struct backlog *backlog);
/* A stretch is some records and their trace, which are dropped together. This is a good size. */
size_t backlog_stretch_size(const struct backlog *backlog);
/* The bytes of the records that have come since the last trace. */
size_t backlog_untraced_size(const struct backlog *backlog);
bool backlog_is_empty(const struct backlog *backlog);
/*
 * Writes the last entries up to the time `until`, and a mark that gives `cause`. Without a tid,
 * `at` stands for the latest event. Later entries stay.
 */
void backlog_save(struct backlog *backlog, uint64_t until, const char *cause,
		  struct extension_event at);
