/* Shortens a flow for the tree, by those of the *_fold stages that the filter allows. */
#pragma once

#include "flow/flow.h"
#include "view/view.h"

/* What `filter` asks for is not folded away. Borrows `filter`, and the context's facts. */
struct fold *fold_create(const struct flow_filter *filter, const struct view_context *context);
/* Not before its batches have been formatted. */
void fold_destroy(struct fold *fold);

/* Events may be held back for a later batch. The last, which must be empty, releases them all. */
void fold_apply(struct fold *fold, struct flow_batch *batch, bool is_last);
