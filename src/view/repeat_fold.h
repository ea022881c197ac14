/* Replaces the later turns of a short loop with a FOLD_REPEAT. Memory is bounded. */
#pragma once

#include "flow/flow.h"

/* With `breaks_at_outliers`, a turn whose time is far from the others' ends the run. */
struct repeat_fold *repeat_fold_create(const struct timeline_facts *facts, bool breaks_at_outliers);
void repeat_fold_destroy(struct repeat_fold *fold);

/*
 * The last events may be held back for the next batch. An urgent batch releases them all, unless
 * it `has_news`: the flow yielded something for it.
 */
void repeat_fold_apply(struct repeat_fold *fold, struct flow_batch *batch, bool has_news);
