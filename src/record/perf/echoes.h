/*
 * A thread that has both inherited an event and been given its own reports everything twice, in
 * direct succession and under two ids. This finds the second report.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct echoes *echoes_create(void);
void echoes_destroy(struct echoes *echoes);

/* Ids of one event on one CPU belong to the same `source`, a small number. */
void echoes_add_id(struct echoes *echoes, uint64_t id, unsigned source);
/* Takes each source's records in their order. */
bool echoes_has(struct echoes *echoes, const struct perf_event_header *record);
