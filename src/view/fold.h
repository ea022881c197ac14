/* Shortens a flow for the tree: repeats, and the dynamic loader's work. Memory is bounded. */
#pragma once

#include "flow/flow.h"

/*
 * An event type that only folded batches have: the `to` events before it, which are `branch_detail`
 * whole siblings, happened `from` times in a row and took `duration`. That is the time of syscalls
 * if `kind` is REPEAT_OF_SYSCALLS, and otherwise in the unit of frames.
 */
enum { FOLD_REPEAT = 64 };
enum { REPEAT_OF_FRAMES, REPEAT_OF_SYSCALLS };

/* Kinds of a call whose inside has been left out. */
enum { FOLD_START_UP = 64, FOLD_BINDING };

struct fold;

/* What `filter` asks for is not folded into the loader. Borrows both arguments. */
struct fold *fold_create(const struct flow_filter *filter, const struct timeline_facts *facts);
void fold_destroy(struct fold *fold);

/* Its last events may be held back for the next batch. An empty, urgent one releases them all. */
void fold_apply(struct fold *fold, struct flow_batch *batch);
