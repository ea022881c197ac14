/*
 * A thread that has both inherited an event and been given its own reports everything twice, in
 * direct succession and under two ids. This finds the second report.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct duplicates *duplicates_create(void);
void duplicates_destroy(struct duplicates *duplicates);

/* Ids of one event on one CPU belong to the same `source`, a small number. */
void duplicates_add_id(struct duplicates *duplicates, uint64_t id, unsigned source);
/* Takes each source's records in their order. */
bool duplicates_has(struct duplicates *duplicates, const struct perf_event_header *record);
