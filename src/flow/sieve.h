/*
 * Applies a filter, but for its times and `last`. A call that is shown only because of what comes
 * later is held back until then, so events are in time order only within each thread.
 */
#pragma once

#include "flow/event.h"
#include "flow/filter.h"

/* NULL if everything is shown. The filter must outlive the result. */
struct sieve *sieve_create(const struct flow_filter *filter, bool times_frames);
void sieve_destroy(struct sieve *sieve);

/* Takes each batch in turn. */
void sieve_apply(struct sieve *sieve, struct flow_batch *batch);
/* At the end: a line, to be freed, if `from` named nothing that ran; else NULL. */
char *sieve_explain_miss(const struct sieve *sieve);
