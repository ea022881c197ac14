/* Leaves out what happens inside the dynamic loader's start-up and lazy bindings. */
#pragma once

#include "flow/flow.h"

struct loader_fold;

/* NULL if `filter` may be asking for something that the loader does. */
struct loader_fold *loader_fold_create(const struct flow_filter *filter);
void loader_fold_destroy(struct loader_fold *fold);
void loader_fold_apply(struct loader_fold *fold, struct flow_batch *batch);
