/*
 * The kernel announces a loss only with the next record that fits, which may come much later or
 * never. This finds the loss where it begins: after the last record that did fit.
 */
#pragma once

#include "record/perf/event_set.h"

/* For one ring, from its creation. */
struct loss_watch {
	/* The bytes taken so far, and when the ring was last found empty. */
	uint64_t position, emptied_at;
	/* Records lost: by the LOST records taken, and as far as is known. */
	uint64_t announced, known;
};

/* Call it for each record taken. Returns how many records are newly known to be lost after it. */
uint64_t loss_watch_take(struct loss_watch *watch, const struct event_set *set, unsigned ring,
			 const struct perf_event_header *record);
