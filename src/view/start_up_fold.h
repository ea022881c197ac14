/*
 * Replaces what precedes main, and setlocale's search for files, with a FOLD_SUMMARY. Their events
 * are held until they have ended well; at any sign of trouble, their syscalls are shown after all.
 */
#pragma once

#include "view/runtime_code.h"

/* Borrows `code`. */
struct start_up_fold *start_up_fold_create(struct runtime_code *code);
void start_up_fold_destroy(struct start_up_fold *fold);
/* The last batch releases all that is held. */
void start_up_fold_apply(struct start_up_fold *fold, struct flow_batch *batch, bool is_last);
