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
/* The same in two steps, between which `pool`, the caller's own or NULL, does most of the work. */
void fold_begin(struct fold *fold, struct flow_batch *batch, bool is_last, struct task_pool *pool);
void fold_end(struct fold *fold);
